package ingest

func (r *Role) storyRoutes() []route { return nil }
