package story

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/meaning"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

// feedPatience is how long a feed with no feed_timeout counts as alive after its last sign.
const feedPatience = time.Minute

// Watch is all that is known of how a store is watched.
type Watch struct {
	view.Store
	Configured bool
	// Blind are the reasons of its open blind findings.
	Blind []string
	// Feed is the kind that this ingest is configured to follow, if any.
	Feed string
	// Fault is why that feed is not delivering, Standby that another ingest holds it, and Enrolling that its first scan is under way.
	Fault              error
	Standby, Enrolling bool
	// LogScanned is when the last scan of the log that it indexes ended.
	LogScanned schemas.Time
}

// Cover judges a store's coverage. It leaves the incidents to the caller.
func Cover(w *Watch, pipeline []Part, now schemas.Time) Store {
	s := Store{Name: w.Name, Known: Seen, Mode: w.Mode, LastScan: w.ScanEnded, IndexOf: w.IndexOf, Feed: w.feed(now), Lease: w.lease(now)}
	if w.Configured {
		s.Known = Configured
	} else if w.Declared {
		s.Known = Declared
	}
	if v := w.Audit; v != nil {
		s.Audit = &Audit{At: v.At, Passed: v.Kind == model.AuditPassed.Name, Reason: v.Reason, Text: meaning.Of(v.Kind, v.Reason).Means}
	}
	s.Gaps, s.Coverage = rank(slices.Concat(pipelineGaps(pipeline), w.feedGaps(s.Feed, now), w.leaseGaps(s.Lease, now)))
	return s
}

// rank puts the worst first, and returns its coverage.
func rank(gaps []Gap) ([]Gap, string) {
	if len(gaps) == 0 {
		return []Gap{}, Watched
	}
	slices.SortStableFunc(gaps, func(a, b Gap) int { return slices.Index(Coverages, a.Coverage) - slices.Index(Coverages, b.Coverage) })
	return gaps, gaps[0].Coverage
}

func pipelineGaps(pipeline []Part) (gaps []Gap) {
	costs := map[string]string{PartLog: Blind, PartDetector: Blind, PartReconciler: Degraded, PartView: Unknown}
	for _, p := range pipeline {
		switch {
		case p.State == PartOK:
		case p.State == PartUnknown:
			gaps = append(gaps, Gap{Coverage: Unknown, Code: p.Name + "_" + p.State, Text: p.Text})
		case p.Name == PartLog:
			return []Gap{{Blind, "log_down", p.Text, command("doctor")}} // The rest follows from it.
		default:
			gaps = append(gaps, Gap{Coverage: costs[p.Name], Code: p.Name + "_" + p.State, Text: p.Text})
		}
	}
	return gaps
}

func (w *Watch) feed(now schemas.Time) Feed {
	f := Feed{Kind: cmp.Or(w.Feed, FeedExternal), LastSeen: max(w.Heartbeat, w.Changed, w.ScanEnded)}
	switch {
	case f.LastSeen != 0:
		f.Text = fmt.Sprintf("%s, last heard %s", f.Kind, Ago(now, f.LastSeen))
	case w.Feed == "":
		f.Kind, f.Text = FeedNone, "none"
	default:
		f.Text = f.Kind + ", never heard"
	}
	return f
}

func (w *Watch) feedGaps(f Feed, now schemas.Time) (gaps []Gap) {
	add := func(coverage, code, text, run string) { gaps = append(gaps, Gap{coverage, code, text, run}) }
	for _, reason := range w.Blind {
		add(Blind, reason, meaning.Of(model.Blind.Name, reason).Means, command("doctor"))
	}
	silent := func(limit time.Duration) bool { return f.LastSeen.Add(limit) < now }
	switch {
	case f.Kind == FeedNone:
		add(NoFeed, "no_feed", "No feed or scan has ever reported on it, so a change shows only when an agent reads it.", "")
		return gaps
	case w.Enrolling:
	case w.Fault != nil:
		add(Blind, "feed_down", "Its feed is not delivering: "+prose(w.Fault.Error())+".", command("doctor"))
	case w.Standby:
		add(Standby, "standby", "Another ingest holds its feed. That one says that it is delivering; ask it for the rest.", "")
	case w.Feed != "" || len(w.Blind) > 0:
	case w.FeedTimeout > 0 && silent(w.FeedTimeout):
		add(Blind, "feed_silent", meaning.Of(model.Blind.Name, "feed_silent").Means, "")
	case w.FeedTimeout == 0 && silent(feedPatience):
		add(NoFeed, "feed_quiet", "Its feed was last heard "+Ago(now, f.LastSeen)+" and has no feed_timeout, so it may be dead.", "")
	}
	switch {
	case w.IndexOf != "" && w.LogScanned == 0:
		add(Enrolling, "log_not_enrolled", "Its log has never been scanned, so keys that the log has not shown are not judged.", "")
	case w.IndexOf != "":
	case w.Enrolling:
		add(Enrolling, "enrolling", "It is being scanned, and its changes wait until that ends.", "")
	case w.ScanEnded == 0:
		add(Enrolling, "not_enrolled", "No scan of it has ended, so a key that is seen for the first time is taken as it is.", "")
	}
	return gaps
}

func stands(e *schemas.Event, now schemas.Time) bool {
	return e != nil && (e.Until == 0 || e.Until > now)
}

func until(e *schemas.Event) string {
	if e.Until == 0 {
		return ""
	}
	return " until " + when(e.Until)
}

func (w *Watch) lease(now schemas.Time) Lease {
	switch {
	case stands(w.Lease, now):
		return Lease{w.Lease.Writer, name(w.Lease.Writer) + until(w.Lease)}
	case w.IndexOf != "":
		return Lease{Text: "needs none"}
	case w.Lease != nil:
		return Lease{Text: "expired"}
	case w.Leased:
		return Lease{Text: "prefixes only"}
	default:
		return Lease{Text: "none"}
	}
}

func (w *Watch) leaseGaps(l Lease, now schemas.Time) (gaps []Gap) {
	if l.Owner == "" && w.IndexOf == "" {
		gap := Gap{Coverage: Unprotected, Code: "no_lease", Text: "It has no owner, so a change outside a lease raises no divergence."}
		if w.Configured {
			gap.Command = command("protect", w.Name)
		}
		gaps = append(gaps, gap)
	}
	if i := slices.IndexFunc(w.Delegations, func(e *schemas.Event) bool { return stands(e, now) }); i >= 0 {
		gaps = append(gaps, Gap{Coverage: Unprotected, Code: "delegated", Text: delegated(w.Delegations[i])})
	}
	return gaps
}

func delegated(e *schemas.Event) string {
	keys, state := "All keys", "delegated to "+name(e.To)
	if e.Prefix != "" {
		keys = "Keys under " + name(e.Prefix)
	}
	if isMaintenance(e) {
		state = "under maintenance"
	}
	return fmt.Sprintf("%s are %s%s, so changes to them are taken as they are.", keys, state, until(e))
}
