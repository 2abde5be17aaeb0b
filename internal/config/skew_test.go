package config

import (
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

func TestMaxSkewIsTheSmallestReadLag(t *testing.T) {
	lag := func(d time.Duration) Store { return Store{Settings: schemas.Settings{ReadLag: &d}} }
	for want, stores := range map[time.Duration]map[string]Store{
		2 * time.Second: {"a": {}, "b": lag(time.Minute)},
		time.Second:     {"a": {}, "b": lag(time.Second)},
		time.Minute:     {"b": lag(time.Minute)},
		minSkew:         {"b": lag(0)},
	} {
		if got := (Config{Stores: stores}).MaxSkew(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
