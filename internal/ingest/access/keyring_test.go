package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
)

const secret = "0123456789abcdef"

func tokenFile(t *testing.T, text string) config.Token {
	t.Helper()
	path := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Token{File: path, Grant: config.Grant{Role: Feed}}
}

func TestAdminTokenIsPrivateAndLasts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	if _, err := OpenKeyring(dir, nil); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "admin.token")
	token, err := readToken(path)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("mode: %v, %v", info, err)
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("files: %v", files)
	}
	ring, err := OpenKeyring(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	if g, ok := ring.Lookup(token); !ok || !g.Has(Agent) || !g.Has(Feed) || !g.Has(Control) {
		t.Errorf("after a restart: %+v, %t", g, ok)
	}
	for _, wrong := range []string{"", token[1:], token + "A"} {
		if _, ok := ring.Lookup(wrong); ok {
			t.Errorf("%q was accepted", wrong)
		}
	}
}

func TestTokenFileAsAnEditorSavesIt(t *testing.T) {
	ring, err := OpenKeyring(t.TempDir(), []config.Token{tokenFile(t, "\ufeff"+secret+"\r\n")})
	if err != nil {
		t.Fatal(err)
	}
	if g, ok := ring.Lookup(secret); !ok || !g.Has(Feed) || g.Has(Agent) {
		t.Errorf("got %+v, %t", g, ok)
	}
}

func TestBadTokenFilesAreNamedButNotQuoted(t *testing.T) {
	for name, tokens := range map[string][]config.Token{
		"empty":     {tokenFile(t, "\n")},
		"short":     {tokenFile(t, secret[:15])},
		"two lines": {tokenFile(t, secret+"\n"+secret)},
		"shared":    {tokenFile(t, secret), tokenFile(t, secret)},
		"missing":   {{File: filepath.Join(t.TempDir(), "none"), Grant: config.Grant{Role: Feed}}},
	} {
		_, err := OpenKeyring(t.TempDir(), tokens)
		if err == nil || !strings.Contains(err.Error(), tokens[0].File) || strings.Contains(err.Error(), secret[:15]) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
