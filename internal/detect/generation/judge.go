package generation

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Judge applies G2 to G6 to one key of an index.
type Judge struct {
	Index *Index
	// Settings are the index's. Log, Segments, MaxLag and Enrolled are of the store that it indexes.
	Settings *model.Settings
	Log      *Log
	Segments Segments
	MaxLag   int64
	Enrolled bool
	Report   model.Report
	// Settled reports whether a wait for those stores' feeds is over, and if not, arranges a visit for when it is.
	Settled func(began instant, feeds []string) bool
	// Blame says that content which the log never held was named by index_tampered, or no longer is to blame.
	Blame func(c content, lifted bool)
}

// rule is the first that fits a sighting.
type rule uint8

const (
	unjudged rule = iota
	blocked       // G1
	skewed        // G2
	fine          // G3
	lagging       // G4
	forged        // G5
	ahead         // G6
)

func (j *Judge) now() instant { return j.Report.Out.Now }

func (j *Judge) exempt() bool { return !j.Enrolled && (j.Log == nil || len(j.Log.Records) == 0) }

func (j *Judge) classify(s *sighting) rule {
	at := s.Stamp
	head, known := j.Log.head(at.Segment, j.Segments)
	known = known && at.HasGen
	live, accepted := j.Log.Current(), s.Content == j.Index.Accepted
	switch {
	case j.Segments(at.Segment).Blocked:
		return blocked
	case j.exempt():
		return unjudged
	case known && s.Content.Present() && trails(at.Gen, head, j.MaxLag) && !accepted:
		return skewed
	case s.Content == j.Log.Content():
		return fine
	case accepted:
		return unjudged
	case s.Content == model.Absent, known && at.Gen < head,
		j.Log.any(func(r *Record) bool { return r.Content == s.Content && r.lingers(at) }):
		return lagging
	case known && at.Gen == head && j.Log.Content().Present() && live.isAt(at):
		return forged
	case j.Log.blurred(at):
		return lagging
	default:
		return ahead
	}
}

// Advance judges what a new entry, a new live record, an unblocked segment or the clock has made due.
func (j *Judge) Advance() {
	x := j.Index
	if x.Log != j.Settings.IndexOf {
		j.close(notAnIndex)
		*x = Index{Entry: x.Entry, Due: x.Entry != nil, Log: j.Settings.IndexOf}
		if x.Entry != nil {
			x.Entry.Began = 0
		}
	}
	if x.Log == "" {
		return
	}
	if live := j.Log.liveSeq(); live != x.Live {
		x.Live, x.Due, x.Accepted = live, x.Entry != nil, model.Unnamed
	}
	if x.Holds != j.Log.Content() {
		x.Holds = model.Unnamed
	}
	j.pardonHeld()
	if x.Entry != nil {
		j.judgeEntry()
	}
	x.Waiting = slices.DeleteFunc(x.Waiting, j.conclude)
}

func (j *Judge) settled(s *sighting) bool {
	s.Began = cmp.Or(s.Began, j.now())
	return j.Settled(s.Began, []string{j.Settings.IndexOf})
}

func (j *Judge) judgeEntry() {
	x, s := j.Index, j.Index.Entry
	if epoch := j.Segments(s.Stamp.Segment).Epoch; epoch != x.Epoch {
		x.Epoch, x.Due = epoch, true
	}
	if !x.Due && (!x.Pending || !j.settled(s)) {
		return
	}
	r := j.classify(s)
	if x.Due = r == blocked || r == unjudged; x.Due {
		return
	}
	waits := r == lagging || r == ahead
	if x.Pending = waits && !j.settled(s); !waits {
		s.Began = 0
	}
	switch {
	case r == fine:
		j.hold(s.Content)
		j.close("")
	case !x.Pending:
		j.report(r, s, true)
	}
}

// conclude reports a read or a replaced entry after its settle, and whether it is done with.
func (j *Judge) conclude(s *sighting) bool {
	r := j.classify(s)
	switch {
	case r == blocked:
		return false
	case r == unjudged, r == fine, r == lagging && j.Log.Held(s.Content):
		return true
	case j.reported(r, s.Content):
		// Its settle would page a second time, just after the repair.
		return true
	case !j.settled(s):
		return false
	case r != skewed:
		j.report(r, s, true)
	}
	return true
}

// Read judges a read, and reports whether its content may be used if no finding withholds it.
func (j *Judge) Read(e *schemas.Event) (usable bool) {
	x := j.Index
	s := &sighting{Content: model.Shown(e), Stamp: x.StampOf(e), At: e.At, Read: true, Began: j.now()}
	switch r := j.classify(s); {
	case r == unjudged:
		return true
	case r == blocked:
	case r == fine:
		j.hold(s.Content)
		if e.At > x.Opened && (x.Entry == nil || j.classify(x.Entry) == fine) {
			j.close("")
		}
		return true
	case r != skewed && j.raced(s):
	default:
		if r != ahead {
			j.report(r, s, false)
		}
		if r == lagging || r == ahead {
			x.wait(s)
		}
	}
	return false
}

// Allows reports whether content that was served before may be served again.
func (j *Judge) Allows(c content) bool {
	return j.exempt() || c == j.Log.Content() || c == j.Index.Accepted
}

// raced reports whether the read s shows an entry that the index had only just replaced.
func (j *Judge) raced(s *sighting) bool {
	return slices.ContainsFunc(j.Index.Former, func(f former) bool {
		return f.Content == s.Content && f.Until.Add(j.Settings.ReadLag) > s.At
	})
}

func (j *Judge) hold(c content) {
	if j.Index.Holds != c && c.Present() {
		j.Index.Holds = c
		j.Blame(c, true)
	}
}

// Accept takes a person's word for what the index holds, and closes the key's findings.
func (j *Judge) Accept() {
	x := j.Index
	x.Accepted = cmp.Or(x.Stray(*j.Report.Open), x.Accepted)
	if x.Accepted.Present() {
		j.Blame(x.Accepted, true)
	}
	x.Waiting, x.Pending = nil, false
	j.close("accepted")
}
