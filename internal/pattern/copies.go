package pattern

import "sync"

// maxCopies keeps the map from growing with the catalog: at this size it starts again.
const maxCopies = 10_000

// Copies is local-copy's map. The zero value is empty.
type Copies struct {
	mu   sync.Mutex
	rows map[string]Row
}

// Get returns the copy of a row, if there is one.
func (c *Copies) Get(key string) (Row, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	row, ok := c.rows[key]
	return row, ok
}

func (c *Copies) put(row Row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rows == nil || len(c.rows) >= maxCopies {
		c.rows = map[string]Row{}
	}
	c.rows[row.Key] = row
}

func (c *Copies) remove(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.rows, key)
}
