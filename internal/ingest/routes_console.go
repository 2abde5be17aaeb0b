package ingest

import "net/http"

func (r *Role) consoleRoutes() []route {
	return []route{
		{http.MethodGet, "/v1/whoami", everyone, false, r.getWhoami},
		{http.MethodGet, "/v1/segments", reviewers, false, r.getSegments},
	}
}
