package main

import (
	"context"
	"os"
	"runtime/pprof"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/cli"
)

// profiled is cmd/detector under the CPU profiler. The suite starts it as a
// process of its own, so that the profile holds the detector's work alone.
type profiled struct {
	File string `arg:""`
	cli.Settings
}

func (p *profiled) Run(ctx context.Context) error {
	file, err := os.Create(p.File)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return cli.RunRole(ctx, p.Settings, app.Detector)
}
