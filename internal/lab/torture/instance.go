package torture

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"sync/atomic"
	"syscall"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/testkit/rig"
)

// Serve is the life of an instance's process. It prints its URLs, and serves the catalog and
// the profiles until its standard input closes, which happens however the run ends.
func Serve(ctx context.Context, config app.Config) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()

	config.AllowMistakes = true
	config.Logger = slog.New(slog.DiscardHandler)
	profilesURL, err := serveProfiles(ctx, config)
	if err != nil {
		return err
	}
	served, err := app.Start(ctx, config)
	if err != nil {
		return err
	}
	fmt.Printf("profiles on %s\nlistening on %s\n", profilesURL, served.URL)
	return served.Wait(ctx)
}

var profilesOn = regexp.MustCompile(`profiles on (\S+)`)

// An instance is a process that runs Serve.
type instance struct {
	number       int
	command, env []string
	links        map[server]*rig.Proxy

	// services is nil while the instance is down, as its old ports may be someone else's by now.
	services atomic.Pointer[services]
	process  *rig.Process
}

// services is where an instance listens.
type services struct{ catalog, profiles *rig.Client }

// connect puts a link in front of a server, and names it in an environment variable.
func (in *instance) connect(to server, variable, serverURL string) error {
	link, url, err := rig.OpenProxy(serverURL)
	if err != nil {
		return err
	}
	in.links[to], in.env = link, append(in.env, variable+"="+url)
	return nil
}

// start returns once the instance serves.
func (in *instance) start(ctx context.Context) error {
	cmd := exec.Command(in.command[0], in.command[1:]...)
	cmd.Env = in.env
	// In a group of its own it does not hear Ctrl-C. And if we die while it is
	// frozen, the kernel wakes the orphaned group with SIGHUP.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process, err := rig.Start(cmd)
	if err != nil {
		return fmt.Errorf("start instance %d: %w", in.number, err)
	}
	in.process = process
	url, err := process.Listening(ctx)
	if err != nil {
		in.kill()
		return fmt.Errorf("instance %d did not start: %w", in.number, err)
	}
	profilesURL := profilesOn.FindStringSubmatch(process.Log.String())[1] // printed before the other
	offered := &services{catalog: rig.NewClient(url, ""), profiles: rig.NewClient(profilesURL, "")}
	in.services.Store(offered)
	go func() {
		<-process.Exited()
		in.services.CompareAndSwap(offered, nil)
	}()
	return nil
}

func (in *instance) kill() {
	if in.process != nil {
		in.services.Store(nil)
		in.process.Kill()
	}
}

func (in *instance) freeze() error { return in.process.Signal(syscall.SIGSTOP) }
func (in *instance) thaw() error   { return in.process.Signal(syscall.SIGCONT) }

// crash reports an instance that is not running. Call it while no fault is active.
func (in *instance) crash() error {
	select {
	case <-in.process.Exited():
		return fmt.Errorf("instance %d has exited: %s", in.number, &in.process.Log)
	default:
		return nil
	}
}
