// Package copy_test does what docs/copying.md tells an engineer to do.
package copy_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
)

func TestCacheAndExampleWorkInAnotherModule(t *testing.T) {
	module := t.TempDir()
	// The requirements come along, so that the build needs no network. A
	// package of ours that is not listed here would fail it.
	for _, path := range []string{"go.mod", "go.sum", "internal/cache", "internal/lock", "examples/profiles"} {
		if err := copyRenamed("../..", path, module); err != nil {
			t.Fatal(err)
		}
	}
	testkit.Run(t, module, nil, "go", "list", "-test", "-deps", "./...") // The copied tests must resolve too.
	testkit.Run(t, module, nil, "go", "build", "-race", "./examples/profiles")

	env := testkit.Private(t, stack.Options{NoReplica: true}).Env()
	got := testkit.Run(t, module, env, filepath.Join(module, "profiles"))

	const want = `miss  {"handle":"gardener","bio":"Grows tomatoes","version":1}
redis {"handle":"gardener","bio":"Grows tomatoes","version":1}
miss  {"handle":"gardener","bio":"Grows chillies","version":2}
redis {"handle":"gardener","bio":"Grows chillies","version":2}
nobody found: false
`
	if got != want {
		t.Errorf("the example printed\n%s\nwant\n%s", got, want)
	}
}

// copyRenamed copies a file or folder, and changes only the import path.
func copyRenamed(from, path, to string) error {
	source := os.DirFS(from)
	return fs.WalkDir(source, path, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(to, name), 0o700)
		}
		text, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		text = bytes.ReplaceAll(text, []byte("example.com/shelflife"), []byte("example.org/yours"))
		return os.WriteFile(filepath.Join(to, name), text, 0o600)
	})
}
