package stack

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// A requirement is a server program, and where package managers put it when that is not on PATH.
// scripts/setup.sh looks in the same places.
type requirement struct {
	name     string
	program  string
	minMajor int
	globs    []string
	install  string
}

// An installation is a program that was found.
type installation struct {
	path  string
	major int
}

func findPostgres(ctx context.Context) (installation, error) {
	return requirement{
		name: "Postgres", program: "postgres", minMajor: 15,
		globs: []string{
			"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin",
			"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
			"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
		},
		install: "`apt install postgresql` or `brew install postgresql@17`",
	}.find(ctx)
}

// findRedis takes Valkey where there is no Redis.
func findRedis(ctx context.Context) (installation, error) {
	server := requirement{
		name: "Redis", program: "redis-server", minMajor: 7,
		globs:   []string{"/opt/homebrew/bin", "/usr/local/bin"},
		install: "`apt install redis-server` or `brew install redis`",
	}
	found, err := server.find(ctx)
	if err != nil {
		server.program = "valkey-server"
		if valkey, valkeyErr := server.find(ctx); valkeyErr == nil {
			return valkey, nil
		}
	}
	return found, err
}

// find returns the program on PATH if that is recent enough, or else the newest one installed.
func (r requirement) find(ctx context.Context) (installation, error) {
	best := inspect(ctx, r.program)
	if best.major >= r.minMajor {
		return best, nil
	}
	for _, glob := range r.globs {
		paths, _ := filepath.Glob(filepath.Join(glob, r.program)) // fails only on a malformed pattern
		for _, path := range paths {
			if found := inspect(ctx, path); found.major > best.major {
				best = found
			}
		}
	}
	switch {
	case best.major >= r.minMajor:
		return best, nil
	case ctx.Err() != nil:
		return installation{}, ctx.Err()
	case best.major == 0:
		return installation{}, fmt.Errorf("%s %d or later is needed, and %s was not found: install it (%s), or add its folder to PATH",
			r.name, r.minMajor, r.program, r.install)
	default:
		return installation{}, fmt.Errorf("%s %d or later is needed, and %s is version %d: install a newer one (%s), or add its folder to PATH",
			r.name, r.minMajor, best.path, best.major, r.install)
	}
}

var firstNumber = regexp.MustCompile(`\d+`)

// inspect asks a program for its version. One that is missing or does not run has version 0.
func inspect(ctx context.Context, program string) installation {
	path, err := exec.LookPath(program)
	if err != nil {
		return installation{}
	}
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return installation{}
	}
	major, _ := strconv.Atoi(string(firstNumber.Find(out)))
	return installation{path: path, major: major}
}
