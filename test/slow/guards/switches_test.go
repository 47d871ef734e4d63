//go:build slow

package guards_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// switches is added to each package that is edited.
const switches = `
import ("os"; "strings")

var lacks = os.Getenv("WITHOUT")

func mutate(script string) string {
	return strings.Replace(script, os.Getenv("SCRIPT"), os.Getenv("MUTATED_SCRIPT"), 1)
}`

// switchable holds every mutation, behind a switch that env sets. A build for each would take many minutes.
func switchable(t *testing.T, all []mutation) testkit.Overlay {
	overlay := testkit.Overlay{}
	addSwitches := func(file string) {
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.PackageClauseOnly)
		stacktest.OK(t, err)
		overlay[filepath.Join(filepath.Dir(file), "switches.go")] = "package " + parsed.Name.Name + switches
	}
	scripts := filepath.Join(root, "internal/cache/link/script.go")
	overlay.Edit(t, scripts, "hash := redis.NewScript(", "source = mutate(source); hash := redis.NewScript(")
	addSwitches(scripts)
	locks := filepath.Join(root, "internal/lock/rwmutex.go")
	overlay.Edit(t, locks, "NewScript(lineSource)", "NewScript(mutate(lineSource))")
	addSwitches(locks)
	overlay[filepath.Join(root, "pg/mutate.go")] = "package pg; func init() { installLogSQL = mutate(installLogSQL) }"

	for _, m := range all {
		if filepath.Ext(m.file) != ".go" {
			continue
		}
		file := filepath.Join(root, m.file)
		addSwitches(file)
		original, mutated := m.sources(t)
		if overlay[file] == "" {
			overlay[file] = original
		}
		// Each function that the edits change gets its mutated body in front of its own.
		before, after := bodies(t, original), bodies(t, mutated)
		for i, body := range slices.Backward(bodies(t, overlay[file])) {
			if after[i].text != before[i].text {
				branch := fmt.Sprintf("if lacks == %q {%s\n%s}\n", m.without, after[i].text, body.end)
				overlay[file] = overlay[file][:body.offset] + branch + overlay[file][body.offset:]
			}
		}
	}
	return overlay
}

func (m mutation) env(t *testing.T) []string {
	if original, mutated := m.sources(t); filepath.Ext(m.file) != ".go" {
		return []string{"SCRIPT=" + original, "MUTATED_SCRIPT=" + mutated}
	}
	return []string{"WITHOUT=" + m.without}
}

func (m mutation) sources(t *testing.T) (original, mutated string) {
	file, edited := filepath.Join(root, m.file), testkit.Overlay{}
	source, err := os.ReadFile(file)
	stacktest.OK(t, err)
	for _, e := range m.edits {
		edited.Edit(t, file, e.old, e.new)
	}
	return string(source), edited[file]
}

// A body is what stands between a function's braces.
type body struct {
	offset int
	text   string
	end    string // the statement that its closing brace stands for
}

func bodies(t *testing.T, source string) (all []body) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	stacktest.OK(t, err)
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok {
			from, to := int(f.Body.Lbrace-file.FileStart)+1, int(f.Body.Rbrace-file.FileStart)
			b := body{offset: from, text: source[from:to]}
			if f.Type.Results == nil {
				b.end = "return"
			}
			all = append(all, b)
		}
	}
	return all
}
