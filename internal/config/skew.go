package config

import (
	"slices"
	"time"
)

const (
	defaultReadLag = 2 * time.Second
	// minSkew is what a broker's time in milliseconds can show, with room to
	// spare. Below it, a read_lag of zero would refuse every event.
	minSkew = 10 * time.Millisecond
)

// MaxSkew is how far a process's clock may be from the log's: the smallest
// read_lag of any store, since that allows for skew.
func (c Config) MaxSkew() time.Duration {
	var lags []time.Duration
	for _, s := range c.Stores {
		lag := defaultReadLag
		if s.Settings.ReadLag != nil {
			lag = *s.Settings.ReadLag
		}
		lags = append(lags, lag)
	}
	if len(lags) == 0 {
		return defaultReadLag
	}
	return max(slices.Min(lags), minSkew)
}
