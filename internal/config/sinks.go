package config

// Sink is a place that is told of each incident.
type Sink struct{}

func (l *loader) sinkPaths() []*string { return nil }

func (l *loader) validateSinks() {}
