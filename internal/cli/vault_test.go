package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
)

func TestVaultShowPrintsContentOnlyWhenAskedAndHarmlessly(t *testing.T) {
	place := VaultPlace{Config: filepath.Join(t.TempDir(), "c.yaml")}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.WriteFile(place.Config, []byte("vault: {dir: v, key_file: k}"), 0o600))
	var out strings.Builder
	console := &Console{Out: &out}
	check((&VaultInit{place}).Run(console))
	v, err := place.open()
	check(err)
	value := vault.Value{Store: "mem", Key: "k", Value: []byte("[\n\"private é\\u001b\u009b\u202e\U000e0041\"]")}
	value.Hash, _ = schemas.HashJSON(value.Value)
	check(v.Put(value))
	check(v.Keep(vault.Evidence{Name: "w\x1b", Value: value}))

	check((&VaultShow{Store: "mem", Key: "k", VaultPlace: place}).Run(console))
	if got := out.String(); strings.Contains(got, "private") || !strings.Contains(got, "intended") || !strings.Contains(got, `write_id="w\x1b"`) {
		t.Fatalf("got %s", got)
	}
	for _, place.Format = range []string{"text", formatJSON} {
		out.Reset()
		check((&VaultShow{"mem", "k", value.Hash.String()[:6], true, place}).Run(console))
		if got := out.String(); strings.Count(got, `["private é\u001b\u009b\u202e\udb40\udc41"]`) != 2 {
			t.Fatalf("got %s", got)
		}
	}
}
