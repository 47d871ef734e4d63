package stack

import (
	"context"
	"crypto/rand"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const mariaUser = "shelflife"

// MariaDB is one server with a binlog of rows, and an empty database named Database.
type MariaDB struct {
	process

	port     int
	password string
}

// MariaDB starts a throwaway server. The program must import a driver named mysql.
func (s *Stack) MariaDB(ctx context.Context) (*MariaDB, error) {
	bin, err := requirement{
		name: "MariaDB", program: "mariadbd", minMajor: 10,
		globs:   []string{"/usr/sbin", "/opt/homebrew/bin", "/usr/local/bin"},
		install: "`apt install mariadb-server` or `brew install mariadb`",
	}.find(ctx)
	dir, dirErr := s.space.scratchDir("mariadb-")
	port, portErr := s.space.reservePort()
	if err := errors.Join(err, dirErr, portErr); err != nil {
		return nil, err
	}
	m := &MariaDB{port: port, password: rand.Text()}
	err = writeFiles(dir, map[string]string{"init.sql": fmt.Sprintf(`CREATE DATABASE IF NOT EXISTS %[1]s;
CREATE USER IF NOT EXISTS %[2]s IDENTIFIED BY '%[3]s';
GRANT ALL ON *.* TO %[2]s;
`, Database, mariaUser, m.password)})
	if err != nil {
		return nil, err
	}

	// A server that starts deletes the temporary tables that it finds, also another's.
	options := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--skip-name-resolve", "--innodb-log-file-size=8M"}
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	if output, err := detached(ctx, "mariadb-install-db", append(options, "--skip-test-db")...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("run mariadb-install-db: %w\n%s", err, output)
	}
	options = append(options, "--bind-address="+loopback, "--port="+strconv.Itoa(port), "--socket=socket", "--init-file="+filepath.Join(dir, "init.sql"),
		"--server-id=1", "--log-bin=binlog", "--binlog-format=ROW", "--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=2")
	m.process = process{
		name:        "MariaDB",
		logFile:     filepath.Join(dir, "log"),
		command:     func() *exec.Cmd { return detached(context.Background(), bin.path, options...) },
		ready:       func(ctx context.Context) error { return m.scan(ctx, "SELECT 1") },
		stopSignal:  syscall.SIGTERM,
		crashSignal: syscall.SIGKILL,
	}
	s.space.onClose(m.discard)
	return m, m.Start(ctx)
}

// DSN is for the driver named mysql.
func (m *MariaDB) DSN() string {
	return fmt.Sprintf("%s:%s@tcp(%s)/%s", mariaUser, m.password, loopbackAddr(m.port), Database)
}

// scan fails unless the query gives a number.
func (m *MariaDB) scan(ctx context.Context, query string) error {
	db, err := sql.Open("mysql", m.DSN())
	if err != nil {
		return err
	}
	defer db.Close()
	return db.QueryRowContext(ctx, query).Scan(new(int64))
}

func (m *MariaDB) checkBinlogIsRead(ctx context.Context) error {
	return m.scan(ctx, "SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump'")
}

//go:embed java/canal.xml
var canalInstance string

// With no port and no administration, Canal listens nowhere.
const canalProperties = `
canal.serverMode=kafka
canal.withoutNetty=true
canal.destinations=shelflife
canal.auto.scan=false
canal.instance.global.mode=spring
canal.instance.global.lazy=false
canal.instance.global.spring.xml=file:instance.xml
canal.mq.flatMessage=true
canal.mq.acks=all
canal.mq.lingerMs=1
canal.mq.canalGetTimeout=20
`

// Canal is one Canal server.
type Canal struct{ process }

// Canal carries the later changes of db's database to a topic of this broker, as flat JSON.
// Create the tables first: this version cannot get past the DDL of MariaDB 10.11.
func (k *Kafka) Canal(ctx context.Context, db *MariaDB, topic string) (*Canal, error) {
	java, javaErr := installJVM(ctx, canalPOM)
	dir, dirErr := k.space.scratchDir("canal-")
	if err := errors.Join(javaErr, dirErr); err != nil {
		return nil, err
	}
	err := writeFiles(dir, map[string]string{
		"canal.properties": "canal.mq.servers=" + k.Addr + canalProperties + k.clientProperties("canal.mq.properties."),
		"instance.xml": strings.NewReplacer("{topic}", topic, "{database}", Database, "{port}", strconv.Itoa(db.port),
			"{user}", mariaUser, "{password}", db.password).Replace(canalInstance),
		"logback.xml": `<configuration><appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%level %msg%n</pattern></encoder></appender>
			<root level="WARN"><appender-ref ref="out"/></root></configuration>`,
	})
	if err != nil {
		return nil, err
	}
	c := &Canal{process{name: "Canal", ready: db.checkBinlogIsRead}}
	java.prepare(&c.process, k.space, dir, "--add-opens=java.base/java.lang=ALL-UNNAMED", "-Dlogback.configurationFile=logback.xml",
		"-Dcanal.conf=canal.properties", "com.alibaba.otter.canal.deployer.CanalLauncher")
	return c, c.Start(ctx)
}
