package model

import (
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// Settings are a store's settings now.
type Settings struct {
	WriteTimeout       time.Duration `cbor:"1,keyasint,omitempty"`
	ReadLag            time.Duration `cbor:"2,keyasint,omitempty"`
	Grace              time.Duration `cbor:"3,keyasint,omitempty"`
	Settle             time.Duration `cbor:"4,keyasint,omitempty"`
	Canonical          bool          `cbor:"5,keyasint,omitempty"`
	FeedTimeout        time.Duration `cbor:"6,keyasint,omitempty"`
	AuditInterval      time.Duration `cbor:"7,keyasint,omitempty"`
	Group              string        `cbor:"8,keyasint,omitempty"`
	DerivedFrom        []string      `cbor:"9,keyasint,omitempty"`
	Authority          bool          `cbor:"10,keyasint,omitempty"`
	Verbatim           bool          `cbor:"11,keyasint,omitempty"`
	FeedAttests        bool          `cbor:"12,keyasint,omitempty"`
	WithholdUnverified bool          `cbor:"13,keyasint,omitempty"`
	IndexOf            string        `cbor:"14,keyasint,omitempty"`
	MaxLag             int64         `cbor:"15,keyasint,omitempty"`
	CompactionCycle    time.Duration `cbor:"16,keyasint,omitempty"`
	// Mode is empty until it is set, which means quarantine.
	Mode    string `cbor:"17,keyasint,omitempty"`
	Sampled bool   `cbor:"18,keyasint,omitempty"`
}

// DefaultSettings are those of a store that nobody has declared.
func DefaultSettings() Settings {
	return Settings{
		WriteTimeout: 30 * time.Second, ReadLag: 2 * time.Second, Settle: 5 * time.Second, Canonical: true, MaxLag: 1,
	}
}

// Observes reports whether the store is in observe mode.
func (s *Settings) Observes() bool { return s.Mode == schemas.ModeObserve }

// Change applies the settings that c names.
func (s *Settings) Change(c *schemas.Settings) {
	if c == nil {
		return
	}
	set(&s.WriteTimeout, c.WriteTimeout)
	set(&s.ReadLag, c.ReadLag)
	set(&s.Grace, c.Grace)
	set(&s.Settle, c.Settle)
	set(&s.Canonical, c.Canonical)
	set(&s.FeedTimeout, c.FeedTimeout)
	set(&s.AuditInterval, c.AuditInterval)
	set(&s.Group, c.Group)
	set(&s.DerivedFrom, c.DerivedFrom)
	set(&s.Authority, c.Authority)
	set(&s.Verbatim, c.Verbatim)
	set(&s.FeedAttests, c.FeedAttests)
	set(&s.WithholdUnverified, c.WithholdUnverified)
	set(&s.IndexOf, c.IndexOf)
	set(&s.MaxLag, c.MaxLag)
	set(&s.CompactionCycle, c.CompactionCycle)
	set(&s.Mode, c.Mode)
	set(&s.Sampled, c.Sampled)
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}
