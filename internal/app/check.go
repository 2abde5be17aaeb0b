package app

import (
	"errors"
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/internal/certs"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/ingest"
	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/topology"
)

// Check finds what would stop a start, short of connecting to anything: it
// reads the certificates and tokens, and builds ingest in a scratch folder.
func Check(cfg config.Config) (err error) {
	if cfg.Data, err = os.MkdirTemp("", "memvigil-check-"); err != nil {
		return err
	}
	defer os.RemoveAll(cfg.Data)
	_, tlsErr := cfg.Kafka.TLS.Client()
	_, httpErr := certs.NewServer(cfg.TLS)
	_, secretErr := seal.Load(cfg.Secret)
	_, err = ingest.New(cfg, topology.Topology{Prefix: cfg.TopicPrefix, Partitions: cfg.Partitions}, prometheus.NewRegistry())
	return errors.Join(tlsErr, httpErr, secretErr, err)
}
