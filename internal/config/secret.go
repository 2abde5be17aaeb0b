package config

// Secret names the key that hides hashes, and names too if asked.
type Secret struct {
	KeyFile string `yaml:"key_file"`
	// Names hides keys, readers and sources as well.
	Names bool `yaml:"names"`
}

func (s *Secret) paths() []*string {
	if s == nil {
		return nil
	}
	return []*string{&s.KeyFile}
}

func (l *loader) validateSecret() {
	s := l.cfg.Secret
	if s == nil {
		return
	}
	l.require("secret.key_file", s.KeyFile)
	if v := l.cfg.Vault; v != nil && s.KeyFile != "" && s.KeyFile == v.KeyFile {
		l.fail("secret.key_file", "is the vault's key file too, which a rotation changes; give it a file of its own")
	}
}
