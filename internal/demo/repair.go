package demo

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

const pollEvery = 20 * time.Millisecond

// approve has each open incident repaired, as "memvigil repair ID" does.
func (s *stage) approve() {
	for _, open := range s.open() {
		s.must(s.desk.Approve(s.ctx, open.ID))
		s.follow(open.ID)
	}
}

// automate puts the story's stores in repair mode, which needs nobody's approval.
func (s *stage) automate() {
	incidents := s.open()
	for _, store := range s.stores {
		s.send(&schemas.Event{Type: schemas.TypeStore, Store: store,
			Settings: &schemas.Settings{Mode: new(schemas.ModeRepair), RepairDelay: new(settle)}})
	}
	for _, open := range incidents {
		s.follow(open.ID)
	}
}

// open needs no filter by store, since each story ends all its incidents.
func (s *stage) open() []incident.Incident {
	all, err := s.desk.Incidents(s.ctx)
	s.must(err)
	return slices.DeleteFunc(all, func(i incident.Incident) bool { return i.Ended != 0 })
}

// follow waits for an incident to end, and prints what the reconciler did.
func (s *stage) follow(id string) {
	for s.err == nil {
		all, err := s.desk.Incidents(s.ctx)
		if s.must(err); err != nil {
			return
		}
		i := all[slices.IndexFunc(all, func(i incident.Incident) bool { return i.ID == id })]
		if stuck := i.States[incident.StateEscalated]+i.States[incident.StateAsking] > 0; stuck || i.Ended != 0 {
			if s.report(i); stuck {
				s.must(fmt.Errorf("%s could not be repaired", id))
			}
			return
		}
		time.Sleep(pollEvery)
	}
}

func (s *stage) report(i incident.Incident) {
	var states []string
	for _, state := range slices.Sorted(maps.Keys(i.States)) {
		states = append(states, fmt.Sprintf("%d %s", i.States[state], state))
	}
	s.line(i.ID+":", fmt.Sprintf("%s (%s): %s", i.Cause.Kind, cmp.Or(i.Cause.Name, i.Cause.Store), list(states)))
	items, err := s.desk.Items(s.ctx, i.ID)
	s.must(err)
	// Parents come first, as they were declared. Siblings are repaired in any order.
	slices.SortStableFunc(items, func(a, b incident.Item) int {
		return slices.Index(s.stores, a.Store) - slices.Index(s.stores, b.Store)
	})
	for _, item := range items {
		step := cmp.Or(item.Last, &incident.Outcome{Op: item.Plan, Outcome: "not needed"})
		s.line("", strings.TrimSuffix(fmt.Sprintf("%s/%s: %s %s: %s", item.Store, item.Key, step.Op, step.Outcome, step.Reason), ": "))
	}
}
