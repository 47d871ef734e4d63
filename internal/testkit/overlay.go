package testkit

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
)

// An Overlay is source files as the compiler is to see them, by path. A path may be new.
type Overlay map[string]string

// Edit replaces a text that the file has exactly once.
func (o Overlay) Edit(t testing.TB, file, old, replacement string) {
	t.Helper()
	if _, read := o[file]; !read {
		source, err := os.ReadFile(file)
		stacktest.OK(t, err)
		o[file] = string(source)
	}
	if strings.Count(o[file], old) != 1 {
		t.Fatalf("%s no longer holds %q exactly once", file, old)
	}
	o[file] = strings.Replace(o[file], old, replacement, 1)
}

// Flag returns the flag that makes go build or go test use the overlay.
func (o Overlay) Flag(t testing.TB) string {
	t.Helper()
	dir, standIns := t.TempDir(), map[string]string{}
	for file, text := range o {
		original, err := filepath.Abs(file)
		stacktest.OK(t, err)
		standIns[original] = filepath.Join(dir, fmt.Sprint(len(standIns)))
		stacktest.OK(t, os.WriteFile(standIns[original], []byte(text), 0o600))
	}
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": standIns})
	stacktest.OK(t, err)
	index := filepath.Join(dir, "overlay.json")
	stacktest.OK(t, os.WriteFile(index, mapping, 0o600))
	return "-overlay=" + index
}
