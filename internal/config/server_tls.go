package config

// ServerTLS names the PEM files that HTTP is served with.
type ServerTLS struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
	// ClientCA, if it is named, must have signed each caller's certificate.
	ClientCA string `yaml:"client_ca"`
}

func (s *ServerTLS) paths() []*string {
	if s == nil {
		return nil
	}
	return []*string{&s.Cert, &s.Key, &s.ClientCA}
}

func (l *loader) validateServerTLS() {
	if s := l.cfg.TLS; s != nil {
		l.require("tls.cert", s.Cert)
		l.require("tls.key", s.Key)
	}
}
