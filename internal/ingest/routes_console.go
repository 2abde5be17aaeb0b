package ingest

func (r *Role) consoleRoutes() []route { return nil }
