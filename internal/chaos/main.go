// Command chaos runs memvigil's roles on three brokers, under load and through
// a seeded schedule of faults, and checks what they did against an undisturbed
// replay of the same log. docs/reference/chaos.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type flags struct {
	Seed       uint64        `default:"1" help:"Seed of the schedule and the load."`
	Kills      int           `default:"100" help:"SIGKILLs of role processes, beside those that other faults need."`
	Faults     []string      `default:"death,pause,wipe,disk,broker" enum:"death,pause,wipe,disk,broker,none" help:"The other faults: ${enum}."`
	Gap        time.Duration `default:"2s" help:"Mean time from one fault to the next."`
	Agents     int           `default:"8" help:"Honest agents."`
	Rate       int           `default:"100" help:"Most calls a second, of all agents together."`
	Rows       int           `default:"10000" help:"Rows in the table at the start."`
	Partitions int           `default:"8" help:"Partitions of the events topic."`
	Bin        string        `type:"existingdir" placeholder:"DIR" help:"A folder with ingest, detector and reconciler. The default is to build them."`
	Keep       bool          `help:"Keep the logs of a run that passes too."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	parsed := kong.Parse(&flags{}, kong.Name("chaos"), kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Description("Checks that memvigil stays right while its processes, brokers and disks fail."))
	err := parsed.Run()
	stop()
	parsed.FatalIfErrorf(err)
}

// Validate refuses sizes that do not fit together, before anything is started.
func (f *flags) Validate() error {
	switch {
	case f.Kills < 0 || f.Rows < 0:
		return errors.New("--kills and --rows must not be negative")
	case f.Agents < 1 || f.Rate < 1 || f.Gap <= 0:
		return errors.New("--agents, --rate and --gap must be above 0")
	case f.Partitions < copies:
		return fmt.Errorf("--partitions must be at least %d, so that every process has work", copies)
	}
	return nil
}

func (f *flags) Run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "memvigil-chaos-")
	if err != nil {
		return err
	}
	slog.Info("working", "folder", dir, "seed", f.Seed)
	defer func() {
		if err == nil && !f.Keep {
			err = os.RemoveAll(dir)
			return
		}
		_ = os.RemoveAll(filepath.Join(dir, "bin"))
		fmt.Println("the logs are in", dir)
	}()
	s := &site{flags: *f, dir: dir}
	defer s.close()
	if err := s.start(ctx); err != nil {
		return err
	}
	r := newRun(s)
	trouble := r.perform(ctx)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	// What a run that got stuck has logged is still worth keeping.
	e, err := r.gather(ctx)
	if err := errors.Join(trouble, err); err != nil {
		return err
	}
	fmt.Printf("\nseed %d, %s %s/%s, %d cores\n", f.Seed, runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	r.report(os.Stdout, e)
	return judge(os.Stdout, e)
}

func build(ctx context.Context, bin string) error {
	slog.Info("building the programs")
	args := []string{"build", "-o", bin + string(filepath.Separator)}
	for _, role := range roles {
		args = append(args, "github.com/memvigil/memvigil/cmd/"+role)
	}
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, output)
	}
	return nil
}
