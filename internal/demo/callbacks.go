package demo

import (
	"crypto/rand"
	"encoding/base64"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
)

// stores must be named before the pipeline starts, since the reconciler calls only configured addresses.
var stores = []string{"mem", "notes", "log", "rollup", "embeddings", "cache", "wal", "index"}

// openStores are those of the incidents that are left open.
var openStores = []string{"billing", "support", "chat", "digest", "vectors", "facts", "journal", "search"}

// callbacks is the user's side of a repair: a server on loopback, with a path for each store.
type callbacks struct {
	*http.Server
	mux    *http.ServeMux
	secret string
}

func startCallbacks(dir string, stores []string, cfg *config.Config) (*callbacks, error) {
	c := &callbacks{mux: http.NewServeMux(), secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))}
	secretFile := filepath.Join(dir, "callback.secret")
	if err := os.WriteFile(secretFile, []byte(c.secret), 0o600); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	cfg.Stores = map[string]config.Store{}
	for _, name := range stores {
		cfg.Stores[name] = config.Store{Callback: &config.Callback{URL: "http://" + listener.Addr().String() + "/" + name, SecretFile: secretFile}}
	}
	c.Server = &http.Server{Handler: c.mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = c.Serve(listener) }() // If it fails, so does the story that waits for a repair.
	return c, nil
}

// offer lets the reconciler read and repair a store.
func (s *stage) offer(store string, callback client.Callback[string]) {
	handler, err := client.NewCallbackHandler(s.callbacks.secret, client.Callbacks{store: callback})
	if s.must(err); err == nil {
		s.callbacks.mux.Handle("/"+store, handler)
	}
}
