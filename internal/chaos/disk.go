package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
)

const (
	// diskSize takes memory only while it is filled.
	diskSize = "512m"
	// refillEvery is how long room that a process frees stays free.
	refillEvery = 10 * time.Millisecond
)

// disk is a small file system of a process's own.
type disk struct{ dir string }

func mountDisk(ctx context.Context, dir string) (*disk, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	output, err := exec.CommandContext(ctx, "mount", "-t", "tmpfs", "-o", "mode=700,size="+diskSize, "memvigil-chaos", dir).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("a full disk needs a tmpfs, and so Linux and the right to mount; run as root, or leave disk out of --faults: %w\n%s", err, output)
	}
	return &disk{dir}, nil
}

func (d *disk) unmount() {
	if output, err := exec.Command("umount", "--lazy", d.dir).CombinedOutput(); err != nil {
		slog.Warn("cannot unmount", "folder", d.dir, "output", string(output))
	}
}

// fill returns once the disk is full, and keeps it so until free is called.
func (d *disk) fill(ctx context.Context) (free func() error, _ error) {
	ballast, err := os.Create(filepath.Join(d.dir, "ballast"))
	if err != nil {
		return nil, err
	}
	remove := func() error { return errors.Join(ballast.Close(), os.Remove(ballast.Name())) }
	zeros := make([]byte, 1<<20)
	if err := writeUntilFull(ballast, zeros); err != nil {
		return nil, errors.Join(err, remove())
	}
	ctx, stop := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() {
		var err error
		for err == nil && pause.For(ctx, refillEvery) == nil {
			err = writeUntilFull(ballast, zeros)
		}
		done <- err
	}()
	return func() error {
		stop()
		return errors.Join(<-done, remove())
	}, nil
}

func writeUntilFull(file *os.File, block []byte) error {
	for {
		if _, err := file.Write(block); errors.Is(err, syscall.ENOSPC) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
