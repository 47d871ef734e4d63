package productsql

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5/pgtype"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// FromEvent encodes the product that a change event carries, as relay.Change.Row has it. It fails
// if the event lacks a column, as it does when an update leaves a large value unchanged.
func FromEvent(event []byte) (pattern.Row, error) {
	var texts map[string]*string
	if err := json.Unmarshal(event, &texts); err != nil {
		return pattern.Row{}, fmt.Errorf("decode the event: %w", err)
	}
	types := pgtype.NewMap()
	scan := func(column string, oid uint32, into any) error {
		if texts[column] == nil {
			return fmt.Errorf("the event lacks %s", column)
		}
		// Debezium writes arrays and times as JSON does.
		if text := *texts[column]; oid == pgtype.TextArrayOID && strings.HasPrefix(text, "[") {
			return json.Unmarshal([]byte(text), into)
		} else if at, ok := into.(*time.Time); ok && strings.HasSuffix(text, "Z") {
			return at.UnmarshalText([]byte(text))
		}
		return types.Scan(oid, pgtype.TextFormatCode, []byte(*texts[column]), into)
	}
	var p product.Product
	var policy string
	if err := errors.Join(
		scan("id", pgtype.Int8OID, &p.ID),
		scan("sku", pgtype.TextOID, &p.SKU),
		scan("name", pgtype.TextOID, &p.Name),
		scan("description", pgtype.TextOID, &p.Description),
		scan("category", pgtype.TextOID, &p.Category),
		scan("price_minor", pgtype.Int8OID, &p.PriceMinor),
		scan("currency", pgtype.TextOID, &p.Currency),
		scan("stock", pgtype.Int8OID, &p.Stock),
		scan("stock_policy", pgtype.TextOID, &policy),
		scan("active", pgtype.BoolOID, &p.Active),
		scan("images", pgtype.TextArrayOID, &p.Images),
		scan("attributes", pgtype.JSONOID, (*[]byte)(&p.Attributes)),
		scan("version", pgtype.Int8OID, &p.Version),
		scan("created_at", pgtype.TimestamptzOID, &p.CreatedAt),
		scan("updated_at", pgtype.TimestamptzOID, &p.UpdatedAt),
	); err != nil {
		return pattern.Row{}, err
	}
	var err error
	if p.StockPolicy, err = product.ParseStockPolicy(policy); err == nil && texts["compare_at_minor"] != nil {
		err = scan("compare_at_minor", pgtype.Int8OID, &p.CompareAtMinor)
	}
	if err != nil {
		return pattern.Row{}, err
	}
	p.CreatedAt, p.UpdatedAt = p.CreatedAt.UTC(), p.UpdatedAt.UTC()
	data, err := p.Encode()
	return pattern.Row{Key: product.Key(p.ID), Version: p.Version, Data: data}, err
}

// ChangeSource is the catalog's replication slot, on the primary at url.
func ChangeSource(url string) pg.SlotSource {
	return pg.Slot(url)
}

// ChangeTable leads from a row in the WAL to its key, for the cdc strategies.
func ChangeTable() relay.Table {
	return relay.Table{Name: "products", Keyspace: "product", Columns: []string{"id"}, Version: "version"}
}
