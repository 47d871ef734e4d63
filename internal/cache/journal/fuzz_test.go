package journal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Anyone who can write to Redis can append. An entry may spare a copy only if it is wholly understood.
func FuzzEntry(f *testing.F) {
	for _, marks := range []string{"", encode([]Mark{7}), encode([]Mark{0, 8, 1<<32 - 1}), "0000000A", "000007", "0000007", "00000008zz", "00000008 ", "\xff"} {
		f.Add("marks", marks, uint32(7))
	}
	f.Add("keys", encode([]Mark{8}), uint32(7))
	f.Add("nonce", "", uint32(0))

	r := new(Reader)
	f.Fuzz(func(t *testing.T, field, text string, copied uint32) {
		marks, ok := decode(text)
		var spelled strings.Builder
		for _, mark := range marks {
			fmt.Fprintf(&spelled, "%08x", uint32(mark))
		}
		if understood := strings.EqualFold(spelled.String(), text); ok != understood || ok && encode(marks) != spelled.String() {
			t.Fatalf("%q decodes to %x, %t", text, marks, ok)
		}

		stamp, entry := r.Stamp(), redis.XMessage{ID: "1-1", Values: map[string]any{field: text}}
		r.seen = position{}
		r.apply([]redis.XMessage{entry})
		named := slices.ContainsFunc(marks, func(m Mark) bool { return m%slots == Mark(copied)%slots })
		if spared, want := r.unchanged(stamp, []Mark{Mark(copied)}), field == "marks" && ok && !named; spared != want {
			t.Errorf("the copy of %x is spared: %t, want %t", copied, spared, want)
		}
		if r.seen.id != entry.ID {
			t.Error("the reader did not move past the entry")
		}
	})
}
