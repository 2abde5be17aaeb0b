package ingest

import (
	"net/http"

	"github.com/memvigil/memvigil/internal/ingest/access"
)

func (r *Role) getRules(http.ResponseWriter, *http.Request, access.Grant) *refusal {
	return unavailable(errStarting)
}

func (r *Role) postRules(http.ResponseWriter, *http.Request, access.Grant) *refusal {
	return unavailable(errStarting)
}
