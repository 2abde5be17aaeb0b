// Package story has the replies of GET /v1/status and GET /v1/explain, and the
// words in them. In every Text, Summary and Why, users' text is quoted and has
// no control characters. All other strings are users' text as it is.
package story

import "github.com/memvigil/memvigil/schemas"

// Values of Status.Health.
const (
	// HealthOK means that every store is watched and no incident is open.
	HealthOK = "ok"
	// HealthIncidents means that incidents are open, and every store is watched.
	HealthIncidents = "incidents"
	// HealthBlind means that something is not watched, or not known to be. Incidents may be open too.
	HealthBlind = "blind"
)

// Status is how much memvigil can see, and what it has found, within a grant.
type Status struct {
	At      schemas.Time `json:"at"`
	Health  string       `json:"health"`
	Summary string       `json:"summary"`
	// Pipeline has the log, the detector, the reconciler and the view, in that order.
	Pipeline []Part  `json:"pipeline"`
	Stores   []Store `json:"stores"`
	// MoreStores means that there are stores past the limit, of which nothing is said.
	MoreStores bool      `json:"more_stores,omitempty"`
	Incidents  Incidents `json:"incidents"`
}

// Values of Part.Name.
const (
	PartLog        = "log"
	PartDetector   = "detector"
	PartReconciler = "reconciler"
	PartView       = "view"
)

// Values of Part.State.
const (
	PartOK = "ok"
	// PartBehind is down or too slow: from outside, those look the same.
	PartBehind  = "behind"
	PartDown    = "down"
	PartUnknown = "unknown"
)

// Part is one stage of the pipeline.
type Part struct {
	Name  string `json:"name"`
	State string `json:"state"`
	// LagRecords is how many records it has yet to read, and LagSeconds how long it has kept one waiting.
	LagRecords int64   `json:"lag_records"`
	LagSeconds float64 `json:"lag_seconds"`
	Text       string  `json:"text"`
}

// Values of Store.Coverage and Gap.Coverage. Only Watched may be shown as good.
const (
	Watched = "watched"
	// Blind has an open blind finding, a feed that is down, or a detector that is not judging.
	Blind = "blind"
	// Unknown cannot be told, since the log or the view is not answering.
	Unknown = "unknown"
	// Enrolling has not ended its first scan.
	Enrolling = "enrolling"
	// Unprotected has no owner, so a change behind its writer's back raises no divergence.
	Unprotected = "unprotected"
	// NoFeed has nothing that vouches for its changes being delivered.
	NoFeed = "no_feed"
	// Degraded is judged, but the reconciler is not publishing holds, filing incidents or repairing.
	Degraded = "degraded"
	// Standby has its feed held by another ingest, so this one cannot speak for it.
	Standby = "standby"
)

// Coverages lists them from the worst to the best.
var Coverages = []string{Blind, Unknown, Enrolling, Unprotected, NoFeed, Degraded, Standby, Watched}

// Values of Store.Known.
const (
	Configured = "configured"
	Declared   = "declared"
	Seen       = "seen"
)

// Store is how one store is covered.
type Store struct {
	Name string `json:"name"`
	// Known says whether it is in this server's configuration, declared by an event, or merely seen in events.
	Known string `json:"known"`
	Mode  string `json:"mode"`
	// Coverage is that of the worst of Gaps, or Watched if there are none.
	Coverage string `json:"coverage"`
	Gaps     []Gap  `json:"gaps"`
	Feed     Feed   `json:"feed"`
	// LastScan is when its last scan ended.
	LastScan schemas.Time `json:"last_scan,omitzero"`
	Lease    Lease        `json:"lease"`
	// Audit is its last, if it has had one.
	Audit *Audit `json:"audit,omitempty"`
	// IndexOf is the log store that it indexes. An index needs no lease.
	IndexOf       string `json:"index_of,omitempty"`
	OpenIncidents int    `json:"open_incidents"`
}

// Gap is one reason why a lack of findings proves too little.
type Gap struct {
	Coverage string `json:"coverage"`
	// Code is a blind finding's reason, or another word for programs.
	Code string `json:"code"`
	Text string `json:"text"`
	// Command is what to run about it, if there is such a thing.
	Command string `json:"command,omitempty"`
}

// Values of Feed.Kind.
const (
	FeedPostgres = "postgres"
	FeedScan     = "scan"
	FeedDebezium = "debezium"
	// FeedExternal comes by HTTP or a topic, or from an ingest with another configuration.
	FeedExternal = "external"
	FeedNone     = "none"
)

// Feed is what shows memvigil a store's changes.
type Feed struct {
	Kind string `json:"kind"`
	// LastSeen is its last sign of life: a heartbeat, a change or a scan.
	LastSeen schemas.Time `json:"last_seen,omitzero"`
	Text     string       `json:"text"`
}

// Lease is who alone may write a store.
type Lease struct {
	// Owner is empty unless the whole store is leased now.
	Owner string `json:"owner,omitempty"`
	Text  string `json:"text"`
}

// Audit is the verdict of an audit.
type Audit struct {
	At     schemas.Time `json:"at"`
	Passed bool         `json:"passed"`
	Reason string       `json:"reason,omitempty"`
	Text   string       `json:"text"`
}

// Incidents are the open ones.
type Incidents struct {
	// Known is false if the book of incidents could not be read, or is behind. Open is then the least that there are.
	Known bool `json:"known"`
	Open  int  `json:"open"`
	// Listed are the gravest and newest of them.
	Listed []Incident `json:"listed"`
}

// Incident is an open incident in brief. GET /v1/incidents/ID has the rest.
type Incident struct {
	ID       string       `json:"id"`
	Severity string       `json:"severity"`
	Cause    string       `json:"cause"`
	Began    schemas.Time `json:"began"`
	Stores   []string     `json:"stores"`
	Text     string       `json:"text"`
}
