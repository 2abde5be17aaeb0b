package schemas

import "time"

// Settings are what a store event changes. A nil field is left as it was. A
// zero FeedTimeout, AuditInterval or CompactionCycle turns that check off.
type Settings struct {
	WriteTimeout       *time.Duration `yaml:"write_timeout"`
	ReadLag            *time.Duration `yaml:"read_lag"`
	Grace              *time.Duration `yaml:"grace"`
	Settle             *time.Duration `yaml:"settle"`
	Canonical          *bool          `yaml:"canonical"`
	FeedTimeout        *time.Duration `yaml:"feed_timeout"`
	AuditInterval      *time.Duration `yaml:"audit_interval"`
	Group              *string        `yaml:"group"`
	DerivedFrom        *[]string      `yaml:"derived_from"`
	Authority          *bool          `yaml:"authority"`
	Verbatim           *bool          `yaml:"verbatim"`
	FeedAttests        *bool          `yaml:"feed_attests"`
	WithholdUnverified *bool          `yaml:"withhold_unverified"`
	IndexOf            *string        `yaml:"index_of"`
	MaxLag             *int64         `yaml:"max_lag"`
	CompactionCycle    *time.Duration `yaml:"compaction_cycle"`
	Sampled            *bool          `yaml:"sampled"`
	Mode               *string        `yaml:"mode"`
	RepairDelay        *time.Duration `yaml:"repair_delay"`
}

// Values of Settings.Mode.
const (
	ModeObserve    = "observe"
	ModeQuarantine = "quarantine"
	ModeRepair     = "repair"
)
