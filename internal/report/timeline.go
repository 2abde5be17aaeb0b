package report

import (
	"cmp"
	"math"
	"time"

	"github.com/memvigil/memvigil/internal/score"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// maxBuckets is far more than columns, so that merging buckets barely moves a bar.
	maxBuckets = 4096
	// These are the timeline's units in page.html.
	columns    = 100
	laneHeight = 30
	leastBar   = 6
	ticks      = 5
)

// histogram counts times whose range is not known in advance, by doubling its buckets' width.
type histogram struct {
	shift       int
	counts      map[schemas.Time]int64
	first, last schemas.Time
}

func (h *histogram) add(at schemas.Time) {
	if h.counts == nil {
		h.counts, h.first, h.last = map[schemas.Time]int64{}, at, at
	}
	h.first, h.last = min(h.first, at), max(h.last, at)
	for h.counts[at>>h.shift]++; len(h.counts) > maxBuckets; h.shift++ {
		merged := map[schemas.Time]int64{}
		for bucket, n := range h.counts {
			merged[bucket>>1] += n
		}
		h.counts = merged
	}
}

type timeline struct {
	Lanes []lane
	Ticks []string
	// Step is the time that a bar stands for.
	Step string
}

type lane struct {
	Name, Class string
	Count       int64
	Bars        []bar
	times       *histogram
}

type bar struct {
	X, Y, Height int
	From         schemas.Time
	Count        int64
}

// timelineOf spans the replay and every finding, some of which come after the last event.
func timelineOf(kinds []*kind, x *Extras) (t timeline) {
	for _, k := range kinds {
		t.Lanes = append(t.Lanes, lane{Name: k.Name, Class: k.Severity, Count: k.Count, times: &k.times})
	}
	if x.Score != nil {
		t.addLabels("labelled, detected", "good", x.Score.Detected)
		t.addLabels("labelled, missed", "missed", x.Score.Missed)
	}
	if t.Lanes == nil {
		return t
	}
	from, to := cmp.Or(x.First, t.Lanes[0].times.first), cmp.Or(x.Last, t.Lanes[0].times.last)
	for _, l := range t.Lanes {
		from, to = min(from, l.times.first), max(to, l.times.last)
	}
	step := max((to-from)/columns+1, schemas.Time(0).Add(50*time.Millisecond))
	for i := range t.Lanes {
		t.Lanes[i].draw(from, step)
	}
	t.Step = score.Duration(float64(step) / 1e6)
	for i := range schemas.Time(ticks) {
		t.Ticks = append(t.Ticks, (from + i*step*columns/(ticks-1)).Time().Format(time.DateTime))
	}
	return t
}

func (t *timeline) addLabels(name, class string, outcomes []score.Outcome) {
	times := &histogram{}
	for i := range outcomes {
		times.add(outcomes[i].Start)
	}
	if len(outcomes) > 0 {
		t.Lanes = append(t.Lanes, lane{Name: name, Class: class, Count: int64(len(outcomes)), times: times})
	}
}

// draw uses a logarithmic scale, so that one finding shows beside a flood.
func (l *lane) draw(from, step schemas.Time) {
	var counts [columns]int64
	most := int64(1)
	for bucket, n := range l.times.counts {
		x := max(bucket<<l.times.shift-from, 0) / step
		counts[x] += n
		most = max(most, counts[x])
	}
	for x, n := range counts {
		if n > 0 {
			height := leastBar + int((laneHeight-leastBar)*math.Log1p(float64(n))/math.Log1p(float64(most)))
			l.Bars = append(l.Bars, bar{X: x, Y: laneHeight - height, Height: height, From: from + schemas.Time(x)*step, Count: n})
		}
	}
}
