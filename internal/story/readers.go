package story

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

// maxReaders limits a story's readers, and maxTimelineReads those of them that its timeline has.
const (
	maxReaders       = 50
	maxTimelineReads = 12
)

var (
	// These find fault with a content that was right until then.
	onceRight = []string{"replay", "resurrected", "forget_persisted", model.ReasonPartChanged, model.ForgetFailed.Name, model.StaleIndex.Name, model.CompactionSkew.Name}
	// These close with no reason when their cause is taken back.
	revocable = []string{model.UntrustedSource.Name, model.Tainted.Name}
)

// badSince says from when each content has been bad, where zero is always.
func (f *Facts) badSince() map[schemas.Hash]schemas.Time {
	pardoned, since := map[string]bool{}, map[schemas.Hash]schemas.Time{}
	for _, v := range f.Verdicts {
		if v.Kind == schemas.KindCleared && (v.Reason == "accepted" || v.Reason == "retracted" || (v.Reason == "" && slices.Contains(revocable, v.Clears))) {
			pardoned[v.Finding] = true
		}
	}
	for _, v := range slices.Concat(f.Verdicts, f.Open) {
		hash, from := view.ContentOf(v), schemas.Time(0)
		faults := v.Withhold || v.Kind == model.Corrected.Name || v.Evidence.Fields()[model.WouldWithhold] == true
		if hash.IsZero() || !faults || pardoned[v.Finding] {
			continue
		}
		if slices.Contains(onceRight, v.Reason) || slices.Contains(onceRight, v.Kind) {
			from = v.At
		}
		if earlier, ok := since[hash]; !ok || from < earlier {
			since[hash] = from
		}
	}
	return since
}

func (f *Facts) readers(s *Story) []Reader {
	since, readers := f.badSince(), []Reader{}
	for _, reads := range f.Reads {
		from, named := since[reads.Hash]
		r := Reader{Reader: reads.Reader, Answer: reads.Answer, Hash: reads.Hash, Bad: named && reads.Last >= from, Count: reads.Count, First: reads.First, Last: reads.Last}
		r.Text = r.text()
		readers = append(readers, r)
	}
	slices.SortFunc(readers, func(a, b Reader) int {
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(b.Last, a.Last), cmp.Compare(a.Reader, b.Reader))
	})
	if len(readers) <= maxReaders {
		return readers
	}
	bad := len(slices.DeleteFunc(slices.Clone(readers[maxReaders:]), func(r Reader) bool { return !r.exposed() }))
	s.Cuts = append(s.Cuts, fmt.Sprintf("Lines of readers: %d left out, of which %d were served bad content.", len(readers)-maxReaders, bad))
	return readers[:maxReaders]
}

func (r Reader) exposed() bool { return r.Bad && r.Answer == schemas.Serve }

func (r Reader) rank() int {
	if r.exposed() {
		return -1
	}
	return slices.Index([]string{schemas.Withhold, schemas.Serve, schemas.Retry}, r.Answer)
}

func (r Reader) who() string {
	if r.Reader == "" {
		return "An unnamed reader"
	}
	return "Reader " + name(r.Reader)
}

func (r Reader) text() string {
	text := fmt.Sprintf("%s was served %s", r.who(), content(r.Hash))
	switch {
	case r.exposed():
		text = fmt.Sprintf("%s was served the bad content %s", r.who(), content(r.Hash))
	case r.Answer == schemas.Withhold:
		text = fmt.Sprintf("%s found %s, and the key was withheld", r.who(), content(r.Hash))
	case r.Answer == schemas.Retry:
		text = fmt.Sprintf("%s found %s, and was told to read again", r.who(), content(r.Hash))
	case r.Hash.IsZero():
		text = r.who() + " found the key absent"
	}
	if r.Count > 1 {
		text += fmt.Sprintf(" (%d times, until %s)", r.Count, when(r.Last))
	}
	return text + "."
}

// exposure is a sentence to add to the summary, if anyone was served bad content.
func exposure(readers []Reader) string {
	var who []string
	for _, r := range readers {
		called := name(r.Reader)
		if r.Reader == "" {
			called = "an unnamed reader"
		}
		if r.exposed() && !slices.Contains(who, called) {
			who = append(who, called)
		}
	}
	switch {
	case len(who) == 0:
		return ""
	case len(readers) == maxReaders && readers[maxReaders-1].exposed():
		return " Bad content was served to at least " + list(who, 0) + "."
	default:
		return " Bad content was served to " + list(who, 0) + "."
	}
}
