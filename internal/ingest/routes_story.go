package ingest

import "net/http"

func (r *Role) storyRoutes() []route {
	return []route{
		{http.MethodGet, "/v1/status", reviewers, false, r.getStatus},
		{http.MethodGet, "/v1/explain", reviewers, false, r.getExplain},
	}
}
