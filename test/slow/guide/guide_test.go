//go:build slow

// Package guide_test follows docs/library.md to the letter, in a module outside the checkout.
package guide_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
)

var (
	shellBlock    = regexp.MustCompile("(?s)```sh\n(.*?)```")
	fileBlock     = regexp.MustCompile("(?s)```go\n// (\\w+\\.go)\n(.*?)```")
	poolerSetting = regexp.MustCompile("PgBouncer.*`(\\w+=\\w+)`")

	// ourPackage matches the packages of this module that are the library.
	ourPackage = regexp.MustCompile(`^example\.com/shelflife(/(changes|pg|relay|shelflifetest|internal/(cache|keytext|lock|shape|statement|wait))(/.*)?)?(_test|\.test)?$`)
	// ourTools are what the lab, the catalog, the examples and the test servers need.
	ourTools = []string{"chromedp", "porcupine", "franz-go", "go-sql-driver", "golang-migrate", "gofrs/flock", "kong", "go-chi", "kin-openapi", "swgui", "prometheus", "otelpgx", "grpc"}
)

func TestGuideWorksInAnEmptyModule(t *testing.T) {
	w := testkit.Private(t, stack.Options{NoReplica: true})
	checkout, err := filepath.Abs("../../..")
	w.OK(err)
	module := t.TempDir()
	read := func(path ...string) string {
		text, err := os.ReadFile(filepath.Join(path...))
		w.OK(err)
		return string(text)
	}
	write := func(name, text string) { w.OK(os.WriteFile(filepath.Join(module, name), []byte(text), 0o600)) }
	env := slices.Concat(w.Env(), publish(t, checkout))
	run := func(name string, args ...string) string { return testkit.Run(t, module, env, name, args...) }

	guide := read(checkout, "docs/library.md")
	write("go.mod", "module example.org/bookshop\n\ngo 1.26\n")
	for _, block := range fileBlock.FindAllStringSubmatch(guide, -1) {
		write(block[1], block[2])
	}
	const output = "Emma\nEmma, revised\n"
	if got := run("sh", "-ec", shellBlock.FindStringSubmatch(guide)[1]); got != output {
		t.Errorf("the program printed\n%s", got)
	}

	// go.sum covers the tests of imported packages too, so those must not reach beyond the library either.
	run("go", "build", "-o", "bookshop", ".")
	imported := slices.DeleteFunc(strings.Fields(run("go", "list", "all")), func(path string) bool { return !strings.HasPrefix(path, "example.com/") })
	for path := range strings.FieldsSeq(run("go", append([]string{"list", "-test", "-deps"}, imported...)...)) {
		if strings.HasPrefix(path, "example.com/") && !ourPackage.MatchString(path) {
			t.Errorf("the library, or a test beside it, imports %s", path)
		}
	}
	sums, linked := read(module, "go.sum"), run("go", "version", "-m", "bookshop")
	for _, tool := range ourTools {
		if strings.Contains(sums+linked, tool) {
			t.Errorf("%s has reached go.sum or the binary", tool)
		}
	}
	t.Logf("go.sum has %d lines, and the binary %d bytes", strings.Count(sums, "\n"), len(read(module, "bookshop")))

	// GORM is tested from here, so that this module need not require it.
	write("gorm_test.go", read("testdata/gorm_test.go"))
	run("go", "get", "gorm.io/gorm@v1.31.1", "gorm.io/driver/postgres@v1.6.0")
	if got := run("go", "test", "-vet=off", "-timeout=2m", "-v", "."); strings.Count(got, "--- PASS") != 2 {
		t.Errorf("the tests printed\n%s", got)
	}

	pooler, err := w.PgBouncer(t.Context(), w.Primary, stack.TransactionMode)
	w.OK(err)
	env = append(env, "DATABASE_URL="+pooler.URL(stack.Database)+"&"+poolerSetting.FindStringSubmatch(guide)[1])
	for range 2 { // A second run would meet the statements that the first had prepared.
		if got := run(filepath.Join(module, "bookshop")); got != output {
			t.Errorf("through PgBouncer, the program printed\n%s", got)
		}
	}
}

// publish commits the checkout to a repository of the test's own. It returns
// the settings with which git takes the guide's URL for that, and reaches no host.
func publish(t *testing.T, checkout string) []string {
	host := t.TempDir()
	remote := filepath.Join(host, "you", "shelflife.git")
	testkit.Run(t, checkout, []string{"GIT_DIR=" + remote, "GIT_WORK_TREE=" + checkout}, "sh", "-ec",
		`mkdir -p "$GIT_DIR" && git init -q -b main && git add -A && git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm Publish`)
	return []string{
		"GIT_ALLOW_PROTOCOL=file:https", "GOPRIVATE=git.example.com",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + host + "/.insteadOf", "GIT_CONFIG_VALUE_0=https://git.example.com/",
	}
}
