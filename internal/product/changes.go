package product

import (
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// ChangeSource is the catalog's replication slot, on the primary at url.
func ChangeSource(url string) pg.SlotSource {
	return pg.Slot(url)
}

// ChangeTable leads from a row in the WAL to its key, for the cdc strategies.
func ChangeTable() relay.Table {
	return relay.Table{Name: "products", Keyspace: "product", Columns: []string{"id"}, Version: "version"}
}
