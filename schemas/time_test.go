package schemas

import (
	"encoding/json"
	"errors"
	"testing"
)

func TestParseTime(t *testing.T) {
	const nine Time = 1794560400_000000
	for text, want := range map[string]Time{
		"2026-11-13T09:00:00Z":           nine,
		"2026-11-13t09:00:00z":           nine,
		"2026-11-13 09:00:00Z":           nine,
		"2026-11-13 11:00:00+02":         nine,
		"2026-11-13T11:00:00.25+0200":    nine + 250_000,
		"2026-11-13 03:30:00 -05:30":     nine,
		"2026-11-13 09:00:00 UTC":        nine,
		"2026-11-13T09:00Z":              nine,
		"2026-11-13T09:00:00.123456789Z": nine + 123_456,
		"1794560400":                     nine,
		"1794560400.000001":              nine + 1,
		"1.7945604e9":                    nine,
		"1794560400123":                  nine + 123_000,
		"1794560400123456":               nine + 123_456,
		"1794560400123456789":            nine + 123_456,
		"0":                              0,
		"0001-01-01T00:00:00Z":           0,
	} {
		if got, err := ParseTime(text); got != want || err != nil {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestParseTimeRefuses(t *testing.T) {
	for text, want := range map[string]error{
		"2026-11-13T09:00:00":       errZoneless,
		"2026-11-13 09:00:00.5":     errZoneless,
		"2026-11-13":                errZoneless,
		"2026-11-13 09:00:00 CET":   errTime,
		"2026-13-13T09:00:00Z":      errTime,
		"yesterday":                 errTime,
		"":                          errTime,
		"-5":                        errTimeRange,
		"1e30":                      errTimeRange,
		"9999-12-31T23:59:59-05:00": errTimeRange,
	} {
		if _, err := ParseTime(text); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", text, err, want)
		}
	}
}

func TestTimeAndHashInAStruct(t *testing.T) {
	type pair struct {
		At   Time
		Hash Hash
	}
	for _, want := range []pair{{}, {1794560400_000001, Hash{1, 2}}} {
		var got pair
		if err := json.Unmarshal(must(json.Marshal(want)), &got); err != nil || got != want {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}
