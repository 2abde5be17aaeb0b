package manual

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

// dimensions is that of the vectors in examples/mem0.
const dimensions = 384

// outsideWorld is the proxy for all that is not on loopback, and passes nothing on. It stands
// for any web page, any receiver of a notification, mem0's two models, and an indexer.
func (s *site) outsideWorld() string {
	indexer := s.indexer()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodConnect:
			http.Error(w, "the manual's test does not reach "+r.Host, http.StatusForbidden)
		case r.URL.Path == "/indexer":
			indexer.ServeHTTP(w, r)
		case r.URL.Path == "/embeddings":
			reply(w, embeddings(r.Body))
		case r.URL.Path == "/chat/completions":
			facts := `{"memory":[{"id":"0","text":"Drinks green tea"},{"id":"1","text":"Has a cat"}]}`
			reply(w, object{"choices": []object{{"message": object{"content": facts}}}})
		default:
			_, _ = io.WriteString(w, "ok")
		}
	}))
	s.Cleanup(server.Close)
	return server.URL
}

var callbackSecret = "whsec_" + strings.Repeat("test", 11)

// indexer is the callback of the store "index". To rebuild a key or a segment, it sends the event in reindex/NAME.
func (s *site) indexer() http.Handler {
	server := "http://" + s.address("7411")
	rebuild := func(ctx context.Context, name string) error {
		var event schemas.Event
		if err := json.Unmarshal(must(os.ReadFile(s.work+"/reindex/"+name)), &event); err != nil {
			return err
		}
		token := strings.TrimSpace(string(must(os.ReadFile(s.work + "/memvigil-data/admin.token"))))
		_, err := must(client.New(server, token)).Send(ctx, &event)
		return err
	}
	return must(client.NewCallbackHandler(callbackSecret, client.Callbacks{"index": client.Callback[string]{Reindex: rebuild, ReindexSegment: rebuild}}))
}

type object = map[string]any

func reply(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the page's command fails without it
}

// embeddings makes all texts alike, so that a search finds every memory.
func embeddings(body io.Reader) object {
	var asked struct{ Input []string }
	_ = json.NewDecoder(body).Decode(&asked) // likewise
	var data []object
	for i := range asked.Input {
		data = append(data, object{"index": i, "embedding": [dimensions]float32{1}})
	}
	return object{"data": data}
}
