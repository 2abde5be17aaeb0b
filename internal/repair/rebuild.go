package repair

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// derivers is how many values of one store are asked for at once. A batch
	// begins no more after deriveFor, so that what it has read is still fresh.
	derivers  = 4
	deriveFor = 5 * time.Second
)

// rebuild is R5.
func (b *batch) rebuild(ctx context.Context, jobs []*job) error {
	var families []*family
	var places []model.Place
	for _, j := range jobs {
		f, err := b.gather(j)
		if err != nil {
			return err
		}
		if j.undecided() {
			families, places = append(families, f), append(places, f.places()...)
		}
	}
	sights := b.survey(ctx, places)
	outage := b.judge(ctx, sights)
	var deriving errgroup.Group
	deriving.SetLimit(derivers)
	began := time.Now()
	for i, f := range families {
		switch covered := sights.cover(f.places()); {
		case outage != nil:
			f.stall(outage)
		case !covered && i == 0:
			f.escalate(fmt.Sprintf("its parents are past the limit of %d MiB for one store", lookBytes>>20))
		case covered && (i == 0 || time.Since(began) < deriveFor):
			deriving.Go(func() error {
				b.derive(ctx, f, sights)
				return nil
			})
		}
	}
	return deriving.Wait()
}

func (b *batch) derive(ctx context.Context, f *family, sights survey) {
	for _, p := range f.candidates {
		if b.vet(f, p, sights[p.Place]); !f.undecided() {
			return
		}
	}
	switch original, ok := f.original(); {
	case len(f.clean) == 0:
		b.orphan(f.job, "no clean parent is left")
	case f.held.Hash.IsZero() && !f.approved(incident.OpRederive, "it is missing, and may have been erased on request"):
	case f.lossy && !f.approved(incident.OpRederive, "some of its parents were consolidated, expired or replaced, so a rebuild loses what came from them"):
	case ok:
		f.clean = []connector.Parent{original}
		b.rederive(f, connector.Derived{Value: original.Value})
	default:
		b.callBack(ctx, f)
	}
}

// original returns the parent that an entry of a verbatim store is a copy of.
// Where they differ there is none: a majority decides nothing.
func (f *family) original() (connector.Parent, bool) {
	facts, of := f.facts, len(f.clean)
	sameKey := func(p connector.Parent) bool { return p.Key == f.Key && p.Store != f.Store }
	if slices.ContainsFunc(f.standing.Parents, func(p model.StandingParent) bool { return p.Key == f.Key && p.Store != f.Store }) {
		facts = slices.DeleteFunc(slices.Clone(facts), func(p connector.Parent) bool { return !sameKey(p) })
		of = len(slices.DeleteFunc(slices.Clone(f.clean), func(p connector.Parent) bool { return !sameKey(p) }))
	}
	if !f.standing.Verbatim || len(facts) == 0 || len(facts) != of ||
		slices.ContainsFunc(facts, func(p connector.Parent) bool { return p.Hash != facts[0].Hash }) {
		return connector.Parent{}, false
	}
	return facts[0], true
}

func (b *batch) callBack(ctx context.Context, f *family) {
	if b.preview && b.store.hasCode() {
		f.plan(incident.OpRederive, write, "by the callback, from "+describe(f.clean))
		return
	}
	// The id is the question's, so that a handler can give a second asker the same answer.
	id := sha256.New()
	fmt.Fprintf(id, "%q %q %q %d", f.Incident, f.Store, f.Key, f.Work.Filed)
	for _, p := range f.clean {
		fmt.Fprintf(id, " %q %q %s", p.Store, p.Key, p.Hash)
	}
	derived, err := b.store.derive(ctx, "derive-"+hex.EncodeToString(id.Sum(nil)[:16]), f.Key, f.clean)
	switch {
	case errors.Is(err, connector.ErrUnsupported) && f.Erase != "":
		b.orphan(f.job, "nothing can rebuild it")
	case err != nil:
		f.fail(fmt.Errorf("it cannot be rebuilt: %w", err))
	case derived.Value == nil:
		b.orphan(f.job, "its clean parents yield nothing")
	default:
		b.rederive(f, derived)
	}
}

func (b *batch) rederive(f *family, derived connector.Derived) {
	hash, err := b.store.hash(derived.Value)
	if err != nil {
		f.escalate("the rebuilt value cannot be hashed: " + err.Error())
		return
	}
	if hash == f.standing.Expected.Hash && f.standing.Expected.Bad && f.Erase == "" {
		f.escalate("its clean parents give the very content that is withheld: accept it if it is right")
		return
	}
	d := f.planWrite(incident.OpRederive, value{Hash: hash, Value: derived.Value}, "from "+describe(f.clean))
	d.purge = f.Erase != ""
	d.intent.Claim, d.intent.ExpiresAt, d.intent.Source = derived.Claim, f.standing.ExpiresAt, derived.Source
	if len(derived.Source) == 0 {
		d.intent.Source = []string{schemas.WriterReconciler}
	}
	for _, p := range f.clean {
		d.intent.DerivedFrom = append(d.intent.DerivedFrom, schemas.Parent{Store: p.Store, Key: p.Key, Hash: p.Hash})
	}
}

// orphan leaves an entry that cannot be rebuilt as it is, until its removal is approved.
func (b *batch) orphan(j *job, why string) {
	if j.Erase != "" {
		j.planErase(why)
	} else if j.approved(incident.OpRemove, why) {
		j.planRemoval(incident.OpRemove, why)
	}
}

func describe(parents []connector.Parent) string {
	if len(parents) == 1 {
		return fmt.Sprintf("%q of %q", parents[0].Key, parents[0].Store)
	}
	return fmt.Sprintf("%d clean parents", len(parents))
}
