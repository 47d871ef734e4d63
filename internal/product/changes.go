package product

import (
	"example.com/shelflife/internal/cdc"
	"example.com/shelflife/pg"
)

// ChangeSource is the catalog's replication slot, on the primary at url.
func ChangeSource(url string) pg.SlotSource {
	return pg.SlotSource{
		URL:        url,
		NotesTable: "relay_state", // shared with the first release
		OwnTriggers: map[string][]string{"products": {
			"prepare_write", "retire_id", "retire_ids", "set_first_version",
			"raise_version", "note_last_id", "restore_last_id",
			"search_update", "search_delete", "search_truncate", "announce",
		}},
	}
}

// ChangeTable is Caches.Table for a classic strategy. The first release may hold
// the slot, and takes every row in it for a product, so the catalog must follow no other table.
func ChangeTable() cdc.Table {
	return cdc.Table{Name: "products", Columns: []string{"id"}, Version: "version"}
}
