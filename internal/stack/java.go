package stack

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gofrs/flock"
)

var (
	//go:embed java/kafka.pom.xml
	kafkaPOM []byte
	//go:embed java/canal.pom.xml
	canalPOM []byte
)

// frugalJava has a JVM start quickly, and leave the cores to the other servers.
var frugalJava = []string{"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}

// A jvm is Java, with the jars of one program.
type jvm struct{ java, jars string }

// InstallPipeline fetches the jars of Kafka, Debezium and Canal ahead of their first start, which would do it too.
func InstallPipeline(ctx context.Context) error {
	if _, err := installJVM(ctx, kafkaPOM); err != nil {
		return err
	}
	_, err := installJVM(ctx, canalPOM)
	return err
}

// installJVM has Maven fetch what a POM lists into the user's cache folder, once for all stacks.
func installJVM(ctx context.Context, pom []byte) (jvm, error) {
	java, javaErr := requirement{
		name: "Java", program: "java", minMajor: 17,
		globs:   []string{"/usr/lib/jvm/*/bin", "/opt/homebrew/opt/openjdk*/bin", "/usr/local/opt/openjdk*/bin"},
		install: "`apt install default-jre-headless` or `brew install openjdk`",
	}.find(ctx)
	cache, cacheErr := os.UserCacheDir()
	if err := errors.Join(javaErr, cacheErr); err != nil {
		return jvm{}, err
	}
	dir := filepath.Join(cache, "shelflife-jars", fmt.Sprintf("%.6x", sha256.Sum256(pom)))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return jvm{}, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return jvm{}, err
	}
	defer lock.Close()

	installed := jvm{java: java.path, jars: filepath.Join(dir, "jars")}
	if _, err := os.Stat(installed.jars); err == nil {
		return installed, nil
	}
	draft := filepath.Join(dir, "draft") // An interrupted download must not pass for a whole one.
	if err := errors.Join(os.RemoveAll(draft), os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o600)); err != nil {
		return jvm{}, err
	}
	maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", dir,
		"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory="+draft)
	if output, err := maven.CombinedOutput(); err != nil {
		return jvm{}, fmt.Errorf("fetch jars with Maven (`apt install maven` or `brew install maven`): %w\n%s", err, output)
	}
	return installed, os.Rename(draft, installed.jars)
}

func (j jvm) command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := detached(ctx, j.java, slices.Concat(frugalJava, []string{"-cp", filepath.Join(j.jars, "*")}, args)...)
	cmd.Dir = dir
	return cmd
}

// prepare makes p a server that runs in dir, and ends with the workspace.
func (j jvm) prepare(p *process, space *workspace, dir string, args ...string) {
	p.logFile = filepath.Join(dir, "log")
	p.command = func() *exec.Cmd { return j.command(context.Background(), dir, args...) }
	p.stopSignal, p.crashSignal = syscall.SIGTERM, syscall.SIGKILL
	space.onClose(p.discard)
}

func writeFiles(dir string, files map[string]string) (err error) {
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return err
}
