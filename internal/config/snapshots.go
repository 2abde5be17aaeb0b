package config

// Snapshots says where copies of the detectors' state are kept.
type Snapshots struct {
	Dir string `yaml:"dir"`
}

func (s *Snapshots) paths() []*string {
	if s == nil {
		return nil
	}
	return []*string{&s.Dir}
}

func (l *loader) validateSnapshots() {}
