package view

import (
	"context"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

// Past is what the view has of one key. Each history goes from the oldest.
type Past struct {
	Events, Rows []Moment
	// Verdicts are the key's and its segment's. Open has the findings among them that have not closed, however old.
	Verdicts, Open []*schemas.Verdict
	// Unplaced are the open findings of the store's segments, if the key's segment is not known.
	Unplaced []*schemas.Verdict
	Actions  []*schemas.Action
	Reads    []Reads
	// Lease or Delegation governs the key now. At most one is set.
	Lease, Delegation *schemas.Event

	// These are the whole store's, and Trust the whole log's.
	Facts, Trust  []*schemas.Event
	StoreVerdicts []*schemas.Verdict
	StoreActions  []*schemas.Action

	Cut Cut
}

// Cut counts what is older than a Past's histories.
type Cut struct {
	Events, Rows, Findings, Notes, Actions, Store int64
	// Reads means that there are more readers or contents, and Trimmed that the log had lost its start when the view read it.
	Reads, Trimmed bool
}

// AwaitAll returns once the view has all that a key's past or a store's facts are made of.
func (v *View) AwaitAll(ctx context.Context) error {
	return v.catchUp(ctx, v.lanesOf(&actionable, &informational, &serves, &declarations, &terms, &moments, &deeds))
}

// Past reads a bounded number of rows, however long the log is. It does not wait for the log.
func (v *View) Past(store, key string, now schemas.Time) (*Past, error) {
	p, r := &Past{}, &reader{db: &v.db}
	p.Events, p.Cut.Events = r.moments(shelfEvents, store, key)
	p.Rows, p.Cut.Rows = r.moments(shelfRows, store, key)
	p.Verdicts, p.Cut.Findings = r.verdicts(shelfFindings, store, key)
	notes, cut := r.verdicts(shelfNotes, store, key)
	p.Verdicts, p.Cut.Notes, p.Open = append(p.Verdicts, notes...), cut, r.openFindings(openPrefix(store, key))
	p.Actions, p.Cut.Actions = messages[*schemas.Action](r, shelfActions, store, key)
	p.Reads, p.Cut.Reads = r.reads(store, key, p.notable())
	p.Cut.Trimmed = r.get([]byte{spaceTrimmed}) != nil
	p.addSegment(r, store)
	p.addStore(r, store)
	p.govern(r, store, key, now)
	return p, r.close()
}

// Requests returns what people have asked of whole incidents.
func (v *View) Requests(incidents []string) (asked []*schemas.Action, _ error) {
	r := &reader{db: &v.db}
	for _, id := range incidents {
		found, _ := messages[*schemas.Action](r, shelfIncident, "", id)
		asked = append(asked, found...)
	}
	return asked, r.close()
}

// notable are the contents whose readers matter most: those that verdicts name, and the latest.
func (p *Past) notable() (hashes []schemas.Hash) {
	add := func(hash schemas.Hash) {
		if !hash.IsZero() && !slices.Contains(hashes, hash) {
			hashes = append(hashes, hash)
		}
	}
	for _, v := range slices.Concat(p.Open, p.Verdicts) {
		add(ContentOf(v))
	}
	for _, m := range slices.Backward(slices.Concat(p.Rows, p.Events)) {
		add(m.Hash)
	}
	return hashes
}

func (p *Past) addSegment(r *reader, store string) {
	skewed, segment := r.openFindings(termKey(spaceSkew, store, "")), ""
	for _, m := range p.Events {
		if m.Type == schemas.TypeIndexEntry {
			segment = m.Segment
		}
	}
	if segment == "" {
		p.Unplaced = skewed
		return
	}
	history, cut := r.verdicts(shelfSegment, store, segment)
	p.Verdicts, p.Cut.Store = append(p.Verdicts, history...), cut
	p.Open = append(p.Open, slices.DeleteFunc(skewed, func(v *schemas.Verdict) bool { return v.Segment != segment })...)
}

func (p *Past) addStore(r *reader, store string) {
	var cut [4]int64
	var terms []*schemas.Event
	p.Facts, cut[0] = messages[*schemas.Event](r, shelfFacts, store, "")
	terms, cut[1] = messages[*schemas.Event](r, shelfTerms, store, "")
	p.StoreActions, cut[2] = messages[*schemas.Action](r, shelfActions, store, "")
	p.StoreVerdicts, cut[3] = r.verdicts(shelfFindings, store, "")
	p.Facts, p.Cut.Store = append(p.Facts, terms...), p.Cut.Store+cut[0]+cut[1]+cut[2]+cut[3]
	r.events(spaceTrust, func(e *schemas.Event) { p.Trust = append(p.Trust, e) })
}

// govern finds the longest prefix that is leased or delegated. A delegation wins a tie.
func (p *Past) govern(r *reader, store, key string, now schemas.Time) {
	stands := func(e *schemas.Event) bool {
		return e != nil && (e.Until == 0 || e.Until > now) && strings.HasPrefix(key, e.Prefix)
	}
	for n := len(key); n >= 0 && r.err == nil; n-- {
		if e := decoded[*schemas.Event](r, r.get(termKey(spaceDelegation, store, key[:n]))); stands(e) {
			p.Delegation = e
			return
		}
		if e := r.lease(store, key[:n]); stands(e) {
			p.Lease = e
			return
		}
	}
}
