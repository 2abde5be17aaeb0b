package ingest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/debezium"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/internal/story"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// maxStatusStores limits the stores that status knows from events, and maxStatusIncidents the incidents that it lists.
	maxStatusStores    = 500
	maxStatusIncidents = 10
	// freshWait is how long status and explain wait for each thing that may be behind.
	freshWait = 400 * time.Millisecond
)

func (r *Role) getStatus(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	ctx := req.Context()
	_, refused := parseQuery(req.URL.RawQuery, nil, grant)
	if refused == nil {
		refused = r.listings.take(ctx, r.limits.queueWait, "listings")
	}
	if refused != nil {
		return refused
	}
	defer r.listings.leave()
	// What stays behind shows in the pipeline.
	_ = briefly(ctx, r.view.AwaitAll)
	_ = briefly(ctx, r.view.AwaitHolds)
	status, _ := r.status(ctx, grant)
	writeJSON(w, http.StatusOK, status)
	return nil
}

func briefly(ctx context.Context, await func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, freshWait)
	defer cancel()
	return await(ctx)
}

// status always answers. It also counts the open incidents by severity.
func (r *Role) status(ctx context.Context, grant access.Grant) (*story.Status, map[string]int) {
	s := &story.Status{At: schemas.TimeOf(time.Now()), Pipeline: r.pipeline(), Stores: []story.Store{}}
	names, listErr := r.view.StoreNames(grant.CoversStore, maxStatusStores+1)
	s.MoreStores, names = len(names) > maxStatusStores, names[:min(len(names), maxStatusStores)]
	for _, configured := range r.stores {
		if grant.CoversStore(configured.name) {
			names = append(names, configured.name)
		}
	}
	slices.Sort(names)
	watches, err := r.watches(view.Filter{Visible: grant.Sees}, grant, slices.Compact(names)...)
	if err = cmp.Or(listErr, err); err != nil {
		s.Pipeline[len(s.Pipeline)-1] = story.Stage{Name: story.PartView, Unsure: err}.Part()
	}
	byStore, bySeverity := r.openIncidents(ctx, grant, &s.Incidents)
	for _, w := range watches {
		store := story.Cover(w, s.Pipeline, s.At)
		if store.OpenIncidents = byStore[store.Name]; !grant.CoversStore(store.IndexOf) {
			store.IndexOf = ""
		}
		s.Stores = append(s.Stores, store)
	}
	// Findings that no reconciler has filed are in no incident.
	s.Incidents.Known = s.Incidents.Known && !slices.ContainsFunc(s.Pipeline, func(p story.Part) bool {
		return p.Name == story.PartReconciler && p.State != story.PartOK
	})
	s.Conclude()
	return s, bySeverity
}

// watches returns one for each name, even with an error.
func (r *Role) watches(filter view.Filter, grant access.Grant, names ...string) (watches []*story.Watch, _ error) {
	stores, err := r.view.Stores(names...)
	filter.Visible = func(store, key string) bool { return slices.Contains(names, store) && grant.Sees(store, key) }
	blind, blindErr := r.view.Blind(filter, len(names))
	for _, s := range stores {
		w := &story.Watch{Store: s}
		w.Delegations = slices.DeleteFunc(w.Delegations, func(e *schemas.Event) bool {
			return !grant.CoversKey(e.Prefix) && !slices.ContainsFunc(grant.Prefixes(), func(own string) bool { return strings.HasPrefix(own, e.Prefix) })
		})
		if i := slices.IndexFunc(blind, func(b view.Blindness) bool { return b.Store == s.Name }); i >= 0 {
			w.Blind = blind[i].Reasons
		}
		if s.IndexOf != "" {
			log, _ := r.view.Stores(s.IndexOf) // After an error it has never been scanned.
			w.LogScanned = log[0].ScanEnded
		}
		if configured := r.auditor.stores[s.Name]; configured != nil {
			configured.describeFeed(w)
		}
		watches = append(watches, w)
	}
	return watches, cmp.Or(err, blindErr)
}

func (s *store) describeFeed(w *story.Watch) {
	switch w.Configured = true; {
	case s.debezium != nil:
		if w.Feed, w.Fault = story.FeedDebezium, s.debezium.Ready(); errors.Is(w.Fault, debezium.ErrStandingBy) {
			w.Standby, w.Fault = true, fed(s.debezium.Fed())
		}
	case s.feed != nil:
		now := s.feed.Status()
		if w.Feed, w.Fault = story.FeedPostgres, s.feed.Ready(); errors.Is(w.Fault, postgres.ErrStandingBy) {
			w.Standby, w.Fault = true, fed(now.Fed)
		}
		if w.Enrolling = !now.Enrolling.IsZero(); *s.settings.Sampled {
			w.Feed = story.FeedScan
		}
		if len(now.Unintended) > 0 && w.Fault == nil {
			w.Fault = errors.New("readers may see other rows than those that are watched, because of " + postgres.NameStates(now.Unintended))
		}
	}
}

// openIncidents returns nil counts if the book could not be read to its end.
func (r *Role) openIncidents(ctx context.Context, grant access.Grant, into *story.Incidents) (byStore, bySeverity map[string]int) {
	into.Listed, byStore, bySeverity = []story.Incident{}, map[string]int{}, map[string]int{}
	behind := briefly(ctx, r.book.catchUp)
	ctx, cancel := context.WithTimeout(ctx, r.limits.catchUpWait)
	defer cancel()
	err := r.eachOpen(ctx, grant, func(inc *incident.Incident) error {
		line, err := r.describe(ctx, inc, grant)
		if line == nil || err != nil {
			return err
		}
		into.Open++
		bySeverity[inc.Severity]++
		for store := range line.Stores {
			byStore[store]++
		}
		into.Listed = append(into.Listed, story.Brief(&line.Incident))
		slices.SortStableFunc(into.Listed, func(a, b story.Incident) int {
			return cmp.Or(story.Gravity(b.Severity)-story.Gravity(a.Severity), cmp.Compare(b.Began, a.Began))
		})
		into.Listed = into.Listed[:min(len(into.Listed), maxStatusIncidents)]
		return nil
	})
	if into.Known = behind == nil && err == nil; !into.Known {
		bySeverity = nil
	}
	return byStore, bySeverity
}

func (r *Role) eachOpen(ctx context.Context, grant access.Grant, each func(*incident.Incident) error) error {
	search := scope{grant: grant}.search("")
	for pass := (incident.Pass{}); !pass.Done; {
		found, err := ask(r.book, func(open *incident.Book) ([]incident.Candidate, error) { return open.Find(search, &pass) })
		for i := 0; i < len(found) && err == nil; i++ {
			err = each(found[i].Incident)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
