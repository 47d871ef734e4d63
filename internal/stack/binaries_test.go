package stack

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFindChoosesAVersionOrSaysWhatToInstall(t *testing.T) {
	for _, tc := range []struct {
		name     string
		versions map[string]string // by folder; "path" is on PATH
		want     string            // in the program's path, or in the error
	}{
		{"PATH wins if recent enough", map[string]string{"path": "15.2", "opt-a": "17.1"}, "path/postgres"},
		{"else the newest", map[string]string{"path": "9.6", "opt-a": "18beta1", "opt-b": "16.0"}, "opt-a/postgres"},
		{"too old", map[string]string{"opt-a": "14.9"}, "is version 14: install a newer one (apt install it)"},
		{"missing", nil, "postgres was not found: install it (apt install it)"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			root := t.TempDir()
			t.Setenv("PATH", filepath.Join(root, "path"))
			for folder, version := range tc.versions {
				script := "#!/bin/sh\necho 'postgres (PostgreSQL) " + version + "'\n"
				if err := os.Mkdir(filepath.Join(root, folder), 0o700); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(filepath.Join(root, folder, "postgres"), []byte(script), 0o700); err != nil {
					t.Fatal(err)
				}
			}
			found, err := requirement{
				name: "Postgres", program: "postgres", minMajor: 15,
				globs: []string{filepath.Join(root, "opt-*")}, install: "apt install it",
			}.find(t.Context())
			got := found.path
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q in it", got, tc.want)
			}
		})
	}
}
