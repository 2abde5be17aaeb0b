package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheServerAndTokenAreThoseOfUp(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"memvigil-data/admin.token": "default\n",
		"etc/state/admin.token":     "configured\n",
		"etc/memvigil.yaml":         "listen: 0.0.0.0:9000\ndata: state\nstores: {mem: {postgres: {table: t}}}",
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		given         Remote
		server, token string
	}{
		{Remote{}, "http://127.0.0.1:7411", "default"},
		{Remote{Place: Place{Config: "etc/memvigil.yaml"}}, "http://127.0.0.1:9000", "configured"},
		{Remote{Server: "localhost:1", Place: Place{Data: new("etc/state")}}, "http://localhost:1", "configured"},
		{Remote{Server: "https://localhost:1", Token: "given", Place: Place{Config: "missing"}}, "https://localhost:1", "given"},
	} {
		if err := c.given.fillIn(); err != nil || c.given.Server != c.server || c.given.Token != c.token {
			t.Errorf("got %s, %s, %v; want %s, %s", c.given.Server, c.given.Token, err, c.server, c.token)
		}
	}
}
