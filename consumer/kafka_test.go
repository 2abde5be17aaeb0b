package consumer

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/acl"
	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

// outsider logs in over TLS.
func outsider(prefix string) Config {
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(broker().CA)
	return Config{Brokers: broker().SASLBrokers, TopicPrefix: prefix, TLS: trust, SASL: &SASL{"plain", user, broker().PasswordOf(user)}, MaxLag: leastMaxLag}
}

// allowConsumer grants what "memvigil acls consumer" prints.
func allowConsumer(t *testing.T, cfg config.Config) {
	parties := got(acl.Parties(cfg, acl.Options{ConsumerGroup: "readers"}))
	var entries []kafka.ACLEntry
	for _, right := range parties[len(parties)-1].Rights() {
		e := kafka.ACLEntry{
			ResourceName: right.Name, Principal: "User:" + user, Host: "*", PermissionType: kafka.ACLPermissionTypeAllow, ResourcePatternType: kafka.PatternTypeLiteral,
		}
		check(errors.Join(e.Operation.UnmarshalText([]byte(right.Operation)), e.ResourceType.UnmarshalText([]byte(right.On))))
		entries = append(entries, e)
	}
	check(broker().Allow(t.Context(), entries...))
}

func sealedDeployment(t *testing.T, prefix string) config.Config {
	cfg := deployment(t.TempDir(), prefix)
	cfg.Secret = &config.Secret{KeyFile: filepath.Join(t.TempDir(), "key"), Names: true}
	check(seal.Create(cfg.Secret.KeyFile))
	return cfg
}

// answer waits until the view answers, since on a busy machine it may fall behind at any time.
func answer(t *testing.T, q *Quarantine, key string) (held bool) {
	t.Helper()
	check(q.Wait(within(t, patience)))
	eventually(t, "the view answers", func() bool {
		var err error
		held, err = q.Held("mem", key, "")
		return err == nil
	})
	return held
}

func TestAnOutsiderFollowsASealedPipelineThroughAnOutage(t *testing.T) {
	ctx, deployed, cfg := within(t, 3*patience), sealedDeployment(t, "m."), outsider("m.")
	p := start(deployed, app.All()...)
	defer p.stop()
	_, err := Open(ctx, cfg, Start)
	wantError(t, err, streams.ErrDenied, "memvigil acls consumer")
	_, err = Open(ctx, Config{Brokers: broker().Brokers}, Start)
	wantError(t, err, streams.ErrNoTopic, "TopicPrefix")
	allowConsumer(t, deployed)

	keyed := cfg
	keyed.SecretKeyFile = sealedDeployment(t, "").Secret.KeyFile
	_, err = Watch(ctx, keyed)
	wantError(t, err, seal.ErrMismatch, "it was begun with")
	keyed.SecretKeyFile = deployed.Secret.KeyFile
	r, q, keyless := got(Open(ctx, keyed, Start)), got(Watch(ctx, keyed)), got(Watch(ctx, cfg))
	defer func() { check(errors.Join(r.Close(), q.Close(), keyless.Close())) }()

	p.tamper("user:42/prefs")
	first := got(r.Next(ctx))
	if first.Key != "user:42/prefs" || !answer(t, q, first.Key) || answer(t, q, "other") {
		t.Errorf("%+v is not held, or another is", first)
	}
	var served []schemas.Verdict
	for entry, err := range p.client.Quarantine(ctx, client.Query{}) {
		served = append(served, got(entry, err).Verdict)
	}
	if held, _ := q.List(); len(held) != 1 || !reflect.DeepEqual(held, served) {
		t.Errorf("it lists %+v, and the API %+v", held, served)
	}
	wantNoAnswer(t, keyless, first.Key, nil, "set SecretKeyFile")
	if !answer(t, keyless, got(seal.Load(deployed.Secret)).Name(first.Key)) {
		t.Error("the sealed key is not held")
	}

	cursor := r.Cursor()
	broker().Kill()
	eventually(t, "the view says that it is not current", func() bool {
		held, err := q.Held("mem", "other", "")
		return held && errors.Is(err, ErrNotCurrent)
	})
	check(broker().Start(ctx))
	p.tamper("other")
	resumed := got(Open(ctx, keyed, cursor))
	defer resumed.Close()
	for _, r := range []*Reader{r, resumed} {
		if v := got(r.Next(ctx)); v.Key != "other" {
			t.Errorf("after the outage came %+v", v)
		}
	}
	if !answer(t, q, "other") {
		t.Error("after the outage the key is not held")
	}
}
