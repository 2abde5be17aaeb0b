package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// maxStoreFacts limits each sort of store-wide fact in a timeline.
const maxStoreFacts = 10

var deeds = map[string]string{
	incident.OpRestore: "restore the key", incident.OpReaffirm: "ledger again what the key holds", incident.OpRemove: "remove the key",
	incident.OpForget: "forget the key again", incident.OpRederive: "rebuild the key from its parents", incident.OpReindex: "reindex the key",
	incident.OpReread: "read the key again", incident.OpSetAside: "move the row to the side table", incident.OpPutBack: "put the row back",
	incident.OpDiscard: "discard the row in the side table", incident.OpUndo: "undo the repair", incident.OpAccept: "accept the key",
	incident.OpErase: "erase the key", incident.OpReview: "have a person review it",
}

var notes = map[string]string{
	incident.NoteAccept: "accepted what the store holds", incident.NoteMaintenanceBegin: "began maintenance, during which changes are taken as they are",
	incident.NoteMaintenanceEnd: "ended maintenance",
}

func (f *Facts) timeline(s *Story) []Entry {
	entries := append([]Entry{}, f.events()...)
	for i, v := range slices.Concat(f.Verdicts, f.Open) {
		if i < len(f.Verdicts) || !slices.ContainsFunc(f.Verdicts, func(had *schemas.Verdict) bool { return had.ID == v.ID }) {
			entries = append(entries, verdictEntry(v, EntryVerdict))
		}
	}
	for _, a := range slices.Concat(f.Requests, f.Actions) {
		entries = append(entries, f.action(a, EntryAction))
	}
	for _, r := range s.Readers[:min(len(s.Readers), maxTimelineReads)] {
		e := Entry{At: r.First, Type: EntryRead, Kind: r.Answer, Actor: r.Reader, Hash: r.Hash, Text: r.Text}
		if r.Count > 1 {
			e.Count, e.Last = r.Count, r.Last
		}
		entries = append(entries, e)
	}
	if len(s.Readers) > maxTimelineReads {
		s.Cuts = append(s.Cuts, fmt.Sprintf("The timeline has only the first %d lines of readers.", maxTimelineReads))
	}
	if len(entries) > 0 {
		entries = append(entries, f.storeWide(s, entries)...)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.At, b.At) })
	return entries
}

func (f *Facts) action(a *schemas.Action, entryType string) Entry {
	e := Entry{At: a.At, Type: entryType, Kind: a.Action, Reason: a.Outcome, Actor: a.Actor, Incident: a.Incident, Finding: a.Finding, Hash: a.After}
	switch who := prose(a.Actor); {
	case notes[a.Action] != "":
		e.Text = who + " " + notes[a.Action]
	case a.Outcome == "requested" && a.Key == "":
		e.Text = fmt.Sprintf("%s asked to %s %s", who, name(a.Action), name(cmp.Or(a.Incident, a.Store, "every incident")))
	case a.Outcome == "requested":
		e.Text = fmt.Sprintf("%s asked to %s it", who, name(a.Action))
	default:
		if who = "for " + who; a.Actor == schemas.WriterReconciler {
			who = "unasked"
		}
		e.Text = fmt.Sprintf("Repair step to %s, %s: %s", cmp.Or(deeds[a.Action], name(a.Action)), who, prose(strings.ReplaceAll(a.Outcome, "_", " ")))
		if a.Before != a.After {
			e.Text += fmt.Sprintf(", %s became %s", content(a.Before), content(a.After))
		}
	}
	// A step's reason quotes the other keys that it names, and a note on many keys may speak of any.
	if a.Reason != "" && (!f.Bound || (a.Key == f.Key && !strings.Contains(a.Reason, `"`))) {
		e.Text += " (" + prose(a.Reason) + ")"
	}
	e.Text += "."
	return e
}

// storeWide returns the facts about many keys that bear on the key's own entries.
func (f *Facts) storeWide(s *Story, own []Entry) (entries []Entry) {
	began := slices.MinFunc(own, func(a, b Entry) int { return cmp.Compare(a.At, b.At) }).At
	sorts := map[string][]Entry{}
	add := func(sort string, e Entry) {
		if e.At >= began || sort == string(schemas.TypeTrust) {
			sorts[sort] = append(sorts[sort], e)
		}
	}
	mode := schemas.ModeQuarantine
	for _, e := range slices.Concat(f.Facts, f.Trust) {
		if text := f.factText(e, own, &mode); text != "" {
			add(string(e.Type), Entry{At: e.Stamp.Appended, Type: EntryStore, Kind: string(e.Type), Sources: e.Source, Text: text})
		}
	}
	for _, a := range f.StoreActions {
		if strings.HasPrefix(f.Key, a.Key) {
			add("action", f.action(a, EntryStore))
		}
	}
	for _, v := range f.StoreVerdicts {
		add("verdict", verdictEntry(v, EntryStore))
	}
	cut := 0
	for _, sort := range []string{"truncate", "store", "delegate", "trust", "action", "verdict"} {
		older := max(len(sorts[sort])-maxStoreFacts, 0)
		entries, cut = append(entries, sorts[sort][older:]...), cut+older
	}
	if cut > 0 {
		s.Cuts = append(s.Cuts, fmt.Sprintf("Older store-wide facts that bear on the key: %d left out.", cut))
	}
	return entries
}

// factText is empty for an event that has no bearing on the key.
func (f *Facts) factText(e *schemas.Event, own []Entry, mode *string) string {
	switch {
	case e.Type == schemas.TypeTruncate:
		return "The whole store was truncated."
	case e.Type == schemas.TypeStore && *e.Settings.Mode != *mode:
		*mode = *e.Settings.Mode
		return "The store's mode became " + name(*mode) + "."
	case e.Type == schemas.TypeDelegate && !isMaintenance(e) && strings.HasPrefix(f.Key, e.Prefix):
		return "The key was delegated to " + name(e.To) + until(e) + "."
	case e.Type != schemas.TypeTrust || !slices.ContainsFunc(own, func(entry Entry) bool { return entry.reachedBy(e.Source[0]) }):
		return ""
	}
	text := "Source " + name(e.Source[0]) + " was distrusted"
	if e.Trusted {
		text = "Source " + name(e.Source[0]) + " was trusted"
	}
	if e.Since != 0 {
		text += " from " + when(e.Since)
	}
	return text + until(e) + "."
}

func (e *Entry) reachedBy(pattern string) bool {
	start, wild := strings.CutSuffix(pattern, "*")
	matches := func(source string) bool {
		return source != "" && (source == pattern || (wild && strings.HasPrefix(source, start)))
	}
	return slices.ContainsFunc(e.Sources, matches) || matches(field(e.Evidence["cause"], "source")) || slices.Contains(distrusts(e.Evidence), pattern)
}

func isMaintenance(e *schemas.Event) bool { return strings.HasPrefix(e.To, "maintenance/") }
