package detector

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
)

const (
	// minFreeBytes lets Pebble write its own records: if it cannot, it ends the process.
	minFreeBytes = 4 << 20
	roomPoll     = 250 * time.Millisecond
	// fullDiskPause keeps a disk that has only a little room from being tried all the time.
	fullDiskPause = 2 * time.Second
	logFullEvery  = time.Minute
)

func (p *partition) outwaitFullDisk(ctx context.Context, cause error) error {
	slog.Error("the disk is full; judging waits for room", "partition", p.id.Partition, "dir", p.dir, "error", cause)
	p.status.doing(p.id.Partition, p.waitingForRoom())
	return pause.For(ctx, fullDiskPause)
}

func (p *partition) waitingForRoom() string {
	return fmt.Sprintf("waiting for room: the disk of %s is full", p.dir)
}

// awaitRoom lets a disk pass that does not say how full it is.
func (p *partition) awaitRoom(ctx context.Context) error {
	for logged := (time.Time{}); ; {
		if usage, err := p.fs.GetDiskUsage(p.dir); err != nil || usage.TotalBytes == 0 || usage.AvailBytes >= minFreeBytes {
			p.status.doing(p.id.Partition, opening)
			return nil
		}
		if time.Since(logged) > logFullEvery {
			logged = time.Now()
			slog.Error("the disk is full; judging waits for room", "partition", p.id.Partition, "dir", p.dir)
		}
		p.status.doing(p.id.Partition, p.waitingForRoom())
		if err := pause.For(ctx, roomPoll); err != nil {
			return err
		}
	}
}
