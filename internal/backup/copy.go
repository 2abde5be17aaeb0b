package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/pause"
)

const lockPoll = 100 * time.Millisecond

// CopyLog makes a new folder a copy of the embedded log in a data folder,
// whether or not it is running. It calls waiting once if another copy is being made.
func CopyLog(ctx context.Context, data, to string, waiting func()) (err error) {
	log := filepath.Join(data, logDir)
	if _, err := os.Stat(log); err != nil {
		return fmt.Errorf("%s has no embedded log; give the --data or --config that memvigil runs with (%w)", data, err)
	}
	lock, err := app.Lock(data, "backup")
	if errors.Is(err, app.ErrInUse) {
		waiting()
	}
	for errors.Is(err, app.ErrInUse) {
		if err = pause.For(ctx, lockPoll); err == nil {
			lock, err = app.Lock(data, "backup")
		}
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	unlock, err := app.LockAll(data)
	if err == nil {
		defer unlock()
		err = app.Finished(data)
	} else if errors.Is(err, app.ErrInUse) {
		defer func() { err = errors.Join(err, app.DropCheckpoints(data)) }()
		log, err = app.AskCheckpoint(ctx, data)
	}
	if err != nil {
		return err
	}
	return clone(ctx, log, to)
}
