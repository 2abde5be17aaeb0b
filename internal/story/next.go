package story

import (
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/meaning"
)

type steps []Step

func (s *steps) add(run, why string) {
	if !slices.ContainsFunc(*s, func(step Step) bool { return step.Command == run }) {
		*s = append(*s, Step{Action: strings.Fields(run)[1], Command: run, Why: why})
	}
}

func (f *Facts) next(s *Story) []Step {
	next := steps{}
	for _, open := range s.Open {
		f.advise(&next, open)
	}
	if len(s.Open) == 0 && f.Undoable {
		next.add(f.on("undo"), "Only if the repair was a mistake: it puts back what was there, still withheld.")
	}
	if len(s.Gaps) > 0 || s.State == StateUnknown {
		next.add(command("status"), "Shows which stores are watched, and what is in the way.")
	}
	for _, gap := range s.Gaps {
		if gap.Command != "" {
			next.add(gap.Command, gap.Text)
		}
	}
	return next
}

func (f *Facts) on(head string) string { return command(head, f.Store.Name, f.Key) }

func (f *Facts) advise(next *steps, open Finding) {
	i := slices.IndexFunc(f.Items, func(item *incident.Item) bool { return item.Incident == open.Incident })
	do, distrusted := meaning.Of(open.Kind, open.Reason).Do, distrusts(open.Evidence)
	switch {
	case open.Kind == model.Blind.Name:
		next.add(command("status"), do)
		return
	case i < 0:
		next.add(command("status"), "The finding is in no incident yet, so it cannot be repaired: check the reconciler.")
	case slices.Contains([]string{incident.StateQueued, incident.StateRunning, incident.StateVerifying, incident.StateWaiting}, open.State):
		next.add(command("incidents", open.Incident), "A repair is under way ("+open.State+"): this shows how far it has got.")
		return
	case f.Items[i].Plan == incident.OpReview:
		next.add(f.on("trace"), do)
	case open.State == incident.StateEscalated:
		next.add(command("incidents", open.Incident), "The repair could not be done: this says why.")
		next.add(f.repair(open, ""), "Tries again, once the cause is put right.")
	case open.State == incident.StateUndone:
		next.add(f.on("accept"), "If the content that the undo put back is right: it is served from then on.")
		next.add(f.repair(open, ""), "If it is not: repairs it again.")
	default:
		why := "Has the reconciler " + deeds[f.Items[i].Plan] + "."
		if open.State == incident.StatePlanned && f.Store.Mode == "repair" {
			why += " It will do so unasked after repair_delay."
		}
		next.add(f.repair(open, " --dry-run"), "Says what a repair would do, and changes nothing.")
		next.add(f.repair(open, ""), why)
	}
	for _, pattern := range distrusted {
		next.add(command("trust --dry-run", pattern), "Only if the distrust was a mistake: lists what trusting it would release. Then run it without --dry-run.")
	}
	if len(distrusted) == 0 && !open.ofSegment(f.Items) {
		next.add(f.on("accept"), "Only if what the store holds is right: closes the findings, and it is served.")
	}
}

// ofSegment reports whether the finding is on a whole segment, which no command on one key reaches.
func (open Finding) ofSegment(items []*incident.Item) bool {
	return open.Segment != "" && !slices.ContainsFunc(items, func(item *incident.Item) bool { return item.Incident == open.Incident && item.Key != "" })
}

func (f *Facts) repair(open Finding, flags string) string {
	if open.ofSegment(f.Items) {
		return command("repair"+flags, open.Incident)
	}
	return f.on("repair" + flags)
}
