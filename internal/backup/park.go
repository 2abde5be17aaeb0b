package backup

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/topology"
)

const (
	parkReason = "memvigil was restored from a backup, and this may have been dealt with since"
	bookPage   = 1000
)

// park has every repair that was pending at the backup wait for a person, since
// its key may have been accepted or rewritten in the time that was lost.
func park(ctx context.Context, t topology.Topology, dir string) (parked int, err error) {
	id, err := incident.Identity(ctx, t)
	if err != nil {
		return 0, err
	}
	book, err := incident.Open(dir, id)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, book.Close(), os.RemoveAll(dir)) }()
	if err := readBook(ctx, t, book); err != nil {
		return 0, err
	}
	for after := ""; ; {
		incidents, err := book.Incidents(after, bookPage)
		if err != nil || len(incidents) == 0 {
			return parked, err
		}
		for _, each := range incidents {
			if after = each.ID; each.Ended != 0 {
				continue
			}
			n, err := parkIncident(ctx, t, book, each.ID)
			if parked += n; err != nil {
				return parked, err
			}
		}
	}
}

func readBook(ctx context.Context, t topology.Topology, book *incident.Book) error {
	ctx, stop := context.WithCancel(ctx)
	following, ctx := errgroup.WithContext(ctx)
	following.Go(func() error { return book.Follow(ctx, t, nil) })
	err := book.CatchUp(ctx, t)
	stop()
	return errors.Join(following.Wait(), err)
}

func parkIncident(ctx context.Context, t topology.Topology, book *incident.Book, id string) (parked int, _ error) {
	for after := (*incident.Target)(nil); ; {
		items, err := book.Items(id, after, bookPage)
		if err != nil || len(items) == 0 {
			return parked, err
		}
		var steps []incident.Step
		for _, i := range items {
			if after = &i.Target; pending(i) {
				steps = append(steps, parking(i))
			}
		}
		if parked += len(steps); len(steps) > 0 {
			if err := incident.Append(ctx, t, incident.Record{Steps: steps}); err != nil {
				return parked, err
			}
		}
	}
}

// pending leaves out an erase, which was asked for whatever the key holds, and work that only reads.
func pending(i *incident.Item) bool {
	switch i.State {
	case incident.StatePlanned, incident.StateQueued, incident.StateRunning, incident.StateWaiting, incident.StateVerifying:
		return i.Open() && i.Erase == "" && i.Plan != incident.OpReread && i.Plan != incident.OpScan
	default:
		return false
	}
}

func parking(i *incident.Item) incident.Step {
	step := incident.Step{
		Incident: i.Incident, Target: i.Target, Turn: i.Work.Turn, Op: incident.OpReview, Outcome: incident.Asked,
		Reason: parkReason, Actor: "restore", Change: i.Work.Begun,
	}
	if i.Order != nil {
		step.Request = i.Order.Request
	}
	return step
}
