package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// maxNamed limits the lost holds that an error names.
const maxNamed = 10

// change is how the target's open findings stand to the source's.
type change struct {
	// renamed gives the new id of each old finding that is still open.
	renamed map[string]string
	// open has every new one.
	open []*finding
}

// compare refuses to lift a hold that nobody has looked at.
func (r *rejudging) compare() (change, error) {
	c := change{renamed: map[string]string{}}
	for _, list := range r.now {
		c.open = append(c.open, list...)
	}
	var lifted []*finding
	for target, list := range r.old {
		left := slices.Clone(r.now[target])
		for _, old := range list {
			if i := slices.IndexFunc(left, old.same); i >= 0 {
				c.renamed[old.opener.Finding] = left[i].opener.Finding
				left = slices.Delete(left, i, i+1)
			} else if r.Gone++; old.hold != nil && !slices.ContainsFunc(r.now[target], func(f *finding) bool { return f.hold != nil }) {
				lifted = append(lifted, old)
			}
		}
	}
	r.Kept, r.Added = len(c.renamed), len(c.open)-len(c.renamed)
	if inOrder(c.open, (*finding).opened); len(lifted) == 0 || r.LiftHolds {
		return c, nil
	}
	var names []string
	for _, f := range inOrder(lifted, (*finding).opened)[:min(len(lifted), maxNamed)] {
		names = append(names, fmt.Sprintf("%s on %q %q", f.opener.Kind, f.opener.Store, r.nameOf(f.opener)))
	}
	return c, fmt.Errorf("judged again, the events do not bring back %d of the holds, such as:\n  %s\nlook at those, and then run this again with --lift-holds",
		len(lifted), strings.Join(names, "\n  "))
}

func (r *rejudging) nameOf(v *schemas.Verdict) string {
	if name, _ := r.key.Open(v.Key); name != "" {
		return name
	}
	return v.Segment
}

// hold writes the open holds as the reconciler would have.
func (r *rejudging) hold(ctx context.Context) error {
	var held []*finding
	for _, list := range r.now {
		for _, f := range list {
			if f.hold != nil {
				held = append(held, f)
			}
		}
	}
	for _, f := range inOrder(held, func(f *finding) schemas.Origin { return *f.hold }) {
		hold := &schemas.Hold{Finding: f.opener.Finding, Open: true, Verdict: *f.opener, Origin: *f.hold}
		hold.Verdict.Withhold, hold.Verdict.Origin = true, hold.Origin
		if err := r.write(ctx, topology.Quarantine, int(hold.Origin.Partition), hold.Finding, hold); err != nil {
			return err
		}
	}
	return nil
}
