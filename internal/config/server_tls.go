package config

// ServerTLS names the PEM files that HTTP is served with.
type ServerTLS struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

func (s *ServerTLS) paths() []*string {
	if s == nil {
		return nil
	}
	return []*string{&s.Cert, &s.Key}
}

func (l *loader) validateServerTLS() {}
