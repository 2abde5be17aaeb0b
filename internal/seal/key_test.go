package seal

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Logs hold these for ever. They were worked out apart, with Python's cryptography package.
func TestFormat1(t *testing.T) {
	record := streams.Record{Value: []byte("plan")}
	testKey.encrypt("plans", &record)
	for _, c := range [][2]string{
		{testKey.Fingerprint(), "6246184b98912cc5"},
		{testKey.Hash(schemas.Hash{7}).String(), "887c4d935e3d8ca4caaab015f9482f932914b4d3ac15af9b6baca7088cef2712"},
		{testKey.Root("mv1:AB"), "mv1:hmac:6246184b98912cc5:8c022a930e85866235eff61cde66a34f0c0011940c9ff591c9edf790f27192c5"},
		{testKey.Pattern("user:42/*"), "~6bpn2uDjeJGysvUTzCPPVGwO-y0n.eudfBm1W5jKWoYbBXVkcJ6LA6g.*"},
		{hex.EncodeToString(record.Value), "6d767301c37b8b13821715756969a5301c6525e95ddcb0df"},
		{string(testKey.binding().encode()), `{"format":1,"fingerprint":"6246184b98912cc5","names":true}`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestAbsentStaysAbsent(t *testing.T) {
	if !testKey.Hash(schemas.Hash{}).IsZero() || testKey.Root("") != "" || testKey.Name("") != "" || testKey.Pattern("*") != "*" {
		t.Error("something was made of nothing")
	}
}

func TestRootsCompareAsBefore(t *testing.T) {
	ours, theirs := testKey.Root("mv1:ab"), testKey.Root("ab")
	if !strings.HasPrefix(ours, "mv1:") || strings.HasPrefix(theirs, "mv1:") || theirs != testKey.Root("AB") || theirs == testKey.Root("ac") {
		t.Errorf("ours is %s, and theirs is %s", ours, theirs)
	}
	if testKey.Root(ours) != ours || testKey.Root(theirs) != theirs {
		t.Error("a root that was copied from a verdict is sealed twice")
	}
}

func TestCreate(t *testing.T) {
	cfg := &config.Secret{KeyFile: filepath.Join(t.TempDir(), "new", "secret.key")}
	check(t, Create(cfg.KeyFile))
	key, err := Load(cfg)
	check(t, err)
	file, err := os.Stat(cfg.KeyFile)
	if check(t, err); file.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %s", file.Mode())
	}
	if err := Create(cfg.KeyFile); err == nil {
		t.Error("it was made twice")
	}
	again, err := Load(cfg)
	if check(t, err); again.Fingerprint() != key.Fingerprint() {
		t.Error("the key has changed")
	}
	if printed := fmt.Sprintf("%+v", key); printed != key.binding().String() {
		t.Errorf("a key prints as %s", printed)
	}
}

func TestLoad(t *testing.T) {
	secret := [keyBytes]byte{1}
	digits := hex.EncodeToString(secret[:])
	for text, fault := range map[string]string{
		digits: "",
		"\ufeff# note\r\n " + digits + " \r\n\r\n":                                 "",
		"\xff\xfe" + strings.Join(strings.Split(digits+"\n", ""), "\x00") + "\x00": "",
		base64.StdEncoding.EncodeToString(secret[:]) + "\n":                        "",
		"# nothing\n":          "holds no secret key",
		digits[:62]:            ":1: the secret key is 32 bytes",
		digits + "\n" + digits: ":2: a second key",
	} {
		cfg := &config.Secret{KeyFile: filepath.Join(t.TempDir(), "key")}
		check(t, os.WriteFile(cfg.KeyFile, []byte(text), 0o600))
		key, err := Load(cfg)
		if fault == "" && key.Fingerprint() != testKey.Fingerprint() ||
			fault != "" && (err == nil || !strings.Contains(err.Error(), fault) || strings.Contains(err.Error(), digits[:32])) {
			t.Errorf("%q gave %v, %v; want %q", text, key, err, fault)
		}
	}
}
