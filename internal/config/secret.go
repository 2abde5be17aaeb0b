package config

// Secret names the key that hides hashes, and names too if asked.
type Secret struct {
	KeyFile string `yaml:"key_file"`
}

func (s *Secret) paths() []*string {
	if s == nil {
		return nil
	}
	return []*string{&s.KeyFile}
}

func (l *loader) validateSecret() {}
