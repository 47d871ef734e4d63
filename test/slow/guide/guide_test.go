//go:build slow

// Package guide_test follows docs/library.md to the letter, in a module outside the checkout.
package guide_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(go|sh)\n(.*?)```")
	fileName  = regexp.MustCompile(`^// (\w+\.go)\n`)
)

// sectionsTest joins up the guide's later sections, which it gives without a caller.
const sectionsTest = `package main

import (
	"context"
	"testing"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

func TestFollowStarts(t *testing.T) {
	pool, client := connect(t.Context())
	hub := must(shelflife.New(client, shelflife.Options{Prefix: "sections"}))
	defer hub.Close()
	store := Store{hub, pool, shelflife.Define(hub, "book", pg.Loader(must(pg.New(t.Context(), pool, pg.Options{})), loadBooks))}
	defineShelves(hub, func(context.Context, []Shelf) (map[Shelf][]Book, error) { return nil, nil })
	if err := store.follow(t.Context()); err != nil {
		t.Fatal(err)
	}
}
`

func TestGuideWorksInAnEmptyModule(t *testing.T) {
	w := testkit.Private(t, stack.Options{NoReplica: true})
	checkout, err := filepath.Abs("../../..")
	w.OK(err)
	guide, err := os.ReadFile(filepath.Join(checkout, "docs/library.md"))
	w.OK(err)

	// A block that names no file goes on with main.go.
	files := map[string]string{"go.mod": "module example.org/bookshop\n\ngo 1.26\n", "sections_test.go": sectionsTest}
	var script string
	for _, block := range codeBlock.FindAllStringSubmatch(string(guide), -1) {
		switch name := fileName.FindStringSubmatch(block[2]); {
		case block[1] == "sh":
			script += block[2]
		case name != nil:
			files[name[1]] = block[2]
		default:
			files["main.go"] += block[2]
		}
	}
	parent := t.TempDir()
	module := filepath.Join(parent, "bookshop")
	w.OK(os.Symlink(checkout, filepath.Join(parent, "shelflife")))
	w.OK(os.Mkdir(module, 0o700))
	for name, text := range files {
		w.OK(os.WriteFile(filepath.Join(module, name), []byte(text), 0o600))
	}

	env := w.Env()
	if got := testkit.Run(t, module, env, "sh", "-ec", script); !strings.HasSuffix(got, "Emma\nEmma, revised\n") {
		t.Errorf("the program printed\n%s", got)
	}
	if got := testkit.Run(t, module, env, "go", "test", "-vet=off", "-v", "."); strings.Count(got, "--- PASS") != 2 {
		t.Errorf("the tests printed\n%s", got)
	}
}
