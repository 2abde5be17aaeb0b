package ingest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/ingest/access"
)

// everyone lists every role, the widest first.
var everyone = []string{access.Admin, access.Control, access.Viewer, access.Agent, access.Feed}

// Whoami is the reply of /v1/whoami.
type Whoami struct {
	// Name is what the record of actions calls the credential.
	Name string `json:"name"`
	// Roles has one role, or all of them for the admin token.
	Roles []string `json:"roles"`
	// Stores and Prefixes bind the credential. An empty list is no bound.
	Stores   []string `json:"stores"`
	Prefixes []string `json:"prefixes"`
}

func (r *Role) getWhoami(w http.ResponseWriter, req *http.Request, grant access.Grant) *refusal {
	if req.URL.RawQuery != "" {
		return refuse(http.StatusBadRequest, "this route takes no parameters")
	}
	name, refused := r.gate.name(req)
	if refused != nil {
		return refused
	}
	writeJSON(w, http.StatusOK, Whoami{
		Name:   name,
		Roles:  slices.DeleteFunc(slices.Clone(everyone), func(role string) bool { return !grant.Has(role) }),
		Stores: append([]string{}, grant.Stores()...), Prefixes: append([]string{}, grant.Prefixes()...),
	})
	return nil
}

// name is for a request that has been let in. Another login would count twice against its rate.
func (g *gate) name(req *http.Request) (string, *refusal) {
	_, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if name := g.keyring.Name(token); name != "" {
		return name, nil
	}
	login, err := g.registry.Login(req.Context(), token)
	if err != nil {
		return "", g.turnAway(err)
	}
	return login.Name, nil
}
