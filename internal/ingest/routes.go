package ingest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/ingest/access"
)

// route is one thing that can be asked for, and who may.
type route struct {
	method, path string
	roles        []string
	// unbound keeps out a credential that has stores or prefixes. Other routes keep it within them.
	unbound bool
	// serve replies, or says why not before it has.
	serve func(http.ResponseWriter, *http.Request, access.Grant) *refusal
}

var (
	senders   = []string{access.Agent, access.Feed, access.Control}
	reviewers = []string{access.Control, access.Viewer}
	// Feeds are left out: whoever can alter a store is not told what was noticed.
	holders   = []string{access.Control, access.Viewer, access.Agent}
	operators = []string{access.Control}
	admins    = []string{access.Admin}
)

func (r *Role) routes() []route {
	const get, post = http.MethodGet, http.MethodPost
	return slices.Concat(r.storyRoutes(), r.consoleRoutes(), []route{
		{post, "/v1/events", senders, false, r.postEvents},
		{get, "/v1/verdicts", reviewers, false, r.getVerdicts},
		{get, "/v1/quarantine", holders, false, r.getQuarantine},
		{get, "/v1/trace", reviewers, false, r.getTrace},
		{get, "/v1/trust/dry-run", reviewers, false, r.getDryRun},
		{post, "/v1/baseline", operators, false, r.postBaseline},
		{post, "/v1/audit", operators, false, r.postAudit},
		{get, "/v1/incidents", reviewers, false, r.getIncidents},
		{get, "/v1/incidents/{id}", reviewers, false, r.getIncident},
		{post, "/v1/requests", operators, false, r.postRequest},
		{get, "/v1/requests/{id}", reviewers, false, r.getProgress},
		{get, "/v1/requests/{id}/items", reviewers, false, r.getRequestItems},
		{post, "/v1/maintenance/begin", operators, false, r.postMaintenanceBegin},
		{post, "/v1/maintenance/end", operators, false, r.postMaintenanceEnd},
		{get, "/v1/protection", reviewers, false, r.getProtection},
		{post, "/v1/protect", operators, false, r.postProtect},
		{get, "/v1/rules", reviewers, false, r.getRules},
		{post, "/v1/rules", operators, true, r.postRules},
		{get, "/v1/tokens", admins, true, r.getTokens},
		{post, "/v1/tokens", admins, true, r.postToken},
		{post, "/v1/tokens/revoke", admins, true, r.postRevoke},
	})
}

func (rt route) String() string { return rt.method + " " + strings.Replace(rt.path, "{id}", "ID", 1) }

func (rt route) allow(grant access.Grant) *refusal {
	switch {
	case !slices.ContainsFunc(rt.roles, grant.Has):
		who := "the role " + strings.Join(rt.roles, " or ")
		if slices.Equal(rt.roles, admins) {
			who = "the admin token"
		}
		return refuse(http.StatusForbidden, rt.String()+" is only for "+who)
	case rt.unbound && grant.Bound():
		return refuse(http.StatusForbidden, rt.String()+" concerns every store and key, and this credential is bound to some")
	default:
		return nil
	}
}
