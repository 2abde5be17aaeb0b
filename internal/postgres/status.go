package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/internal/pause"
)

// maxNamedStates limits the states that a warning spells out.
const maxNamedStates = 8

// Status is what a feed shows of itself.
type Status struct {
	// Waiting lasts from when a preset's table is found missing until it is enrolled.
	Waiting bool
	// Enrolling is when the enrolment that is under way began, or zero. It has
	// sent Rows of about Estimate, which is 0 if Postgres has no idea.
	Enrolling      time.Time
	Rows, Estimate int
	// Scanned is when the last scan ended.
	Scanned time.Time
	// Unintended are the catalog's states that keep the store blind.
	Unintended []string
	// Fed is until when a standby may take it that the holder is delivering.
	Fed time.Time
	// Lag was measured in the last ten seconds or so. It is zero while the server cannot be asked.
	Lag SlotLag
}

// Status is safe to call at any time.
func (f *Feed) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status
}

func (f *Feed) update(change func(*Status)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.status)
}

func (f *Feed) setUnintended(states []string) {
	if slices.Equal(states, f.Status().Unintended) {
		return
	}
	f.update(func(status *Status) { status.Unintended = states })
	if len(states) > 0 {
		f.log.Warn("the store is blind: its readers may see other rows than those that are watched",
			"fix", "undo these, or add them to stores."+f.store+".postgres.intended", "states", NameStates(states))
	}
}

// NameStates spells the first few of a Status's Unintended as a YAML list, in ASCII.
func NameStates(states []string) string {
	var quoted []string
	for _, state := range states[:min(len(states), maxNamedStates)] {
		quoted = append(quoted, strconv.QuoteToASCII(state))
	}
	list := "[" + strings.Join(quoted, ", ") + "]"
	if more := len(states) - len(quoted); more > 0 {
		return fmt.Sprintf("%s and %d more", list, more)
	}
	return list
}

// watchLag is apart from the session, because a slot grows most while capture is stuck.
func (f *Feed) watchLag(ctx context.Context) {
	var warned time.Time
	for delay := f.heartbeat; pause.For(ctx, delay) == nil; delay = lagBeats * f.heartbeat {
		lag := f.measure(ctx)
		f.update(func(status *Status) { status.Lag = lag })
		if warning := lag.Warning(); warning != "" && time.Since(warned) >= lagReminder {
			warned = time.Now()
			f.log.Warn("the replication slot is falling behind", "reason", warning)
		}
	}
}

// measure leaves it to the session to say that the server cannot be reached.
func (f *Feed) measure(ctx context.Context) (lag SlotLag) {
	conn, err := pgx.ConnectConfig(ctx, f.connCfg)
	if err != nil {
		return lag
	}
	defer hangUp(conn)
	_ = f.briefly(ctx, conn, func(ctx context.Context) error {
		measured, err := MeasureSlot(ctx, conn, f.store, f.cfg)
		if err == nil {
			lag = measured
		}
		return err
	})
	return lag
}
