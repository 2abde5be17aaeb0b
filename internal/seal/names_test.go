package seal

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/memvigil/memvigil/schemas"
)

var (
	testKey  = newKey([keyBytes]byte{1}, true)
	otherKey = newKey([keyBytes]byte{2}, true)
)

func TestNamesOpenAndKeepTheirPrefixes(t *testing.T) {
	names := rapid.StringOfN(rapid.SampledFrom([]rune("ab/:.*~é")), 1, 60, -1)
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		name := names.Draw(t, "name")
		sealed := testKey.Name(name)
		for _, form := range []string{sealed, testKey.Text(name), testKey.Pattern(name)} {
			if got, _ := testKey.Open(form); got != name {
				t.Fatalf("%q opened as %q", form, got)
			}
		}
		if _, ok := otherKey.Open(sealed); ok || len(sealed) > sealedSize(name) || Sealed.FindString(`"`+sealed+`"`) != sealed {
			t.Fatalf("%q is opened by another key (%t), is over %d bytes, or is not found in text", sealed, ok, sealedSize(name))
		}
		prefix := name[:rapid.IntRange(0, len(name)).Draw(t, "cut")] + rapid.SampledFrom([]string{"", "", "/", "a:"}).Draw(t, "more")
		if checkPrefix(prefix) == nil && strings.HasPrefix(sealed, testKey.Name(prefix)) != strings.HasPrefix(name, prefix) {
			t.Fatalf("sealing changed whether %q begins %q", prefix, name)
		}
	})
}

func TestAPieceIsBoundToThoseBeforeIt(t *testing.T) {
	first, _, _ := strings.Cut(testKey.Name("ann/prefs"), pieceEnd)
	_, second, _ := strings.Cut(testKey.Name("bob/prefs"), pieceEnd)
	if name, ok := testKey.Open(first + pieceEnd + second); ok {
		t.Errorf("pieces of two names opened as %q", name)
	}
}

func TestAdmit(t *testing.T) {
	long := make([]schemas.Parent, schemas.MaxParents)
	for i := range long {
		long[i] = schemas.Parent{Store: "s", Key: strings.Repeat("abcdefghi/", 30)}
	}
	for _, c := range []struct {
		event schemas.Event
		field string
	}{
		{schemas.Event{Type: schemas.TypeLease}, ""},
		{schemas.Event{Type: schemas.TypeLease, Prefix: "user:42/"}, ""},
		{schemas.Event{Type: schemas.TypeLease, Prefix: "user:4"}, "prefix"},
		{schemas.Event{Type: schemas.TypeDelegate, Prefix: strings.Repeat("a/", maxPieces-1)}, ""},
		{schemas.Event{Type: schemas.TypeDelegate, Prefix: strings.Repeat("a/", maxPieces)}, "prefix"},
		{schemas.Event{Type: schemas.TypeTrust, Source: []string{"*"}}, ""},
		{schemas.Event{Type: schemas.TypeTrust, Source: []string{"web"}}, ""},
		{schemas.Event{Type: schemas.TypeTrust, Source: []string{"web:*"}}, ""},
		{schemas.Event{Type: schemas.TypeTrust, Source: []string{"web*"}}, "source"},
		{schemas.Event{Type: schemas.TypeIntent, Key: strings.Repeat("/", schemas.MaxKeyBytes), DerivedFrom: long[:500]}, ""},
		{schemas.Event{Type: schemas.TypeIntent, DerivedFrom: long}, "derived_from"},
	} {
		field := ""
		if refusal, ok := errors.AsType[*schemas.FieldError](testKey.Admit(&c.event)); ok {
			field = refusal.Field
		}
		if field != c.field {
			t.Errorf("%s %q %q: refused for %q, want %q", c.event.Type, c.event.Prefix, c.event.Source, field, c.field)
		}
		if err := newKey([keyBytes]byte{1}, false).Admit(&c.event); err != nil {
			t.Errorf("without names: %v", err)
		}
	}
}
