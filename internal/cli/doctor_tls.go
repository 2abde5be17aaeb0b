package cli

import (
	"time"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/certs"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/setup"
)

// renewWithin is how near its end a certificate gets a warning.
const renewWithin = 7 * 24 * time.Hour

// checkTLS leaves files that cannot be read to checkFiles, and says nothing of loopback.
func checkTLS(cfg config.Config) []setup.Check {
	if app.Exposed(cfg) {
		return []setup.Check{{
			Name: "tls", Status: setup.Warning, Detail: "HTTP is plain and not on loopback, so tokens can be read on the network", Fix: "set tls.cert and tls.key",
		}}
	}
	server, _ := certs.NewServer(cfg.TLS)
	if server == nil {
		return nil
	}
	check := setup.Check{Name: "tls", Status: setup.OK, Detail: "the certificate is good until " + server.Expires().UTC().Format(textTime)}
	if left := time.Until(server.Expires()); left < renewWithin {
		check.Status, check.Fix = setup.Warning, "renew tls.cert; the server needs no restart"
		if left < 0 {
			check.Status, check.Detail = setup.Fault, "the certificate expired at "+server.Expires().UTC().Format(textTime)
		}
	}
	return []setup.Check{check}
}
