package product

import (
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// ChangeSource is the catalog's replication slot, on the primary at url.
func ChangeSource(url string) pg.SlotSource {
	return pg.SlotSource{
		URL:        url,
		NotesTable: "relay_state", // shared with the first release
		OwnTriggers: map[string][]string{"products": {
			"enter_era", "raise_version", "step_over_ids", "note_last_id", "restore_last_id",
			"search_insert", "search_update", "search_delete", "search_truncate", "announce",
		}},
	}
}

// ChangeTable is Caches.Table for a classic strategy. The first release may hold
// the slot, and takes every row in it for a product, so the catalog must follow no other table.
func ChangeTable() relay.Table {
	return relay.Table{Name: "products", Columns: []string{"id"}, Version: "version"}
}
