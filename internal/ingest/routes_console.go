package ingest

import "net/http"

func (r *Role) consoleRoutes() []route {
	return []route{
		{http.MethodGet, "/v1/whoami", everyone, false, r.getWhoami},
	}
}
