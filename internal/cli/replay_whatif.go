package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/memvigil/memvigil/internal/backtest"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/schemas"
)

// timeLike tells a time or a duration from the rest of a source that has an @ of its own, such as an address.
var timeLike = regexp.MustCompile(`^(\d{4}-\d\d-\d\d([Tt ].*)?|\d{9,}|([\d.]+(ms|[smhdw]))+|)$`)

func (c *Replay) whatIf() (w backtest.WhatIf, _ error) {
	for _, text := range c.Set {
		if err := w.Set(text); err != nil {
			return w, fmt.Errorf("--set %s: %w", word(text), err)
		}
	}
	for _, text := range c.Distrust {
		source, at, err := splitDistrust(text)
		if err == nil {
			err = w.Distrust(source, at)
		}
		if err != nil {
			return w, fmt.Errorf("--distrust %s: %w", word(text), err)
		}
	}
	return w, nil
}

func splitDistrust(text string) (source string, _ schemas.Time, err error) {
	i := strings.LastIndexByte(text, '@')
	if i < 0 || !timeLike.MatchString(text[i+1:]) {
		return text, 0, nil
	}
	var at moment
	if i+1 < len(text) {
		err = at.UnmarshalText([]byte(text[i+1:]))
	}
	return text[:i], at.instant(), err
}

// keyOf returns the key with that fingerprint, or nil where the names are plain or the key is not at hand.
func (c *Replay) keyOf(fingerprint string, console *Console) (*seal.Key, error) {
	if fingerprint == "" {
		return nil, nil
	}
	var key *seal.Key
	cfg, err := config.Peek(c.source())
	switch {
	case err != nil:
	case cfg.Secret == nil:
		err = errors.New("no secret key is configured")
	default:
		key, err = seal.Load(&config.Secret{KeyFile: cfg.Secret.KeyFile, Names: true})
	}
	switch {
	case err == nil && key.Fingerprint() != fingerprint:
		return nil, fmt.Errorf("the names are sealed with the secret key %.32q, and the configured one is %q", fingerprint, key.Fingerprint())
	case err == nil:
		return key, nil
	case len(c.Distrust) > 0 || c.Labels != "":
		return nil, fmt.Errorf("the names are sealed, so --distrust and --labels need the secret key; give --config: %w", err)
	}
	fmt.Fprintln(console.Err, escape("Names are shown sealed: "+err.Error()))
	return nil, nil
}
