// Package copy_test does what docs/copying.md tells an engineer to do.
package copy_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
)

func TestGuidesProgramWorksOnACopyInAnotherModule(t *testing.T) {
	w := testkit.Private(t, stack.Options{NoReplica: true})
	checkout, err := filepath.Abs("../..")
	w.OK(err)
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join(checkout, path))
		w.OK(err)
		return string(text)
	}
	firstBlock := func(language, path string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(read(path))[1]
	}

	parent := t.TempDir()
	module := filepath.Join(parent, "yours")
	w.OK(os.Symlink(checkout, filepath.Join(parent, "shelflife")))
	w.OK(os.Mkdir(module, 0o700))
	// Our requirements stand in for `go mod tidy`, so that the build needs no network.
	for name, text := range map[string]string{
		"go.mod":  strings.Replace(read("go.mod"), "example.com/shelflife", "example.org/yours", 1),
		"go.sum":  read("go.sum"),
		"main.go": strings.ReplaceAll(firstBlock("go", "docs/library.md"), "example.com/shelflife", "example.org/yours/shelflife"),
	} {
		w.OK(os.WriteFile(filepath.Join(module, name), []byte(text), 0o600))
	}

	env := append(w.Env(), "GOPROXY=off")
	testkit.Run(t, module, env, "sh", "-ec", firstBlock("sh", "docs/copying.md"))
	// The copied tests must find their packages too. Those that test/ uses would fail here.
	if missing := testkit.Run(t, module, env, "go", "list", "-e", "-test", "-deps", "-f", "{{if .Error}}{{.ImportPath}}{{end}}", "./..."); strings.Contains(missing, "example.org/yours") {
		t.Errorf("the copy lacks\n%s", missing)
	}
	if got := testkit.Run(t, module, env, "go", "run", testkit.Race(), "."); got != "Emma\nEmma, revised\n" {
		t.Errorf("the program printed\n%s", got)
	}
}
