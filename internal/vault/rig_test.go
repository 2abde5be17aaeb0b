package vault

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

const month = config.DefaultRetention

// rig is a vault with a clock of its own, for the key k of a store that agent owns.
type rig struct {
	*Vault
	t     *testing.T
	cfg   config.Vault
	clock atomic.Int64
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	dir := t.TempDir()
	r := &rig{t: t, cfg: config.Vault{Dir: filepath.Join(dir, "vault"), KeyFile: filepath.Join(dir, "key")}}
	r.clock.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
	must(t, Init(r.cfg))
	r.Vault = r.another()
	r.send(`"type":"lease","writer":"agent"`)
	return r
}

// another is a second process's view of the folder.
func (r *rig) another() *Vault {
	v, err := Open(r.cfg)
	must(r.t, err)
	v.now = func() time.Time { return time.UnixMicro(r.clock.Add(1)) }
	return v
}

// send takes the fields of events, apart from their store and key.
func (r *rig) send(fields ...string) {
	r.t.Helper()
	var events []Seen
	for _, f := range fields {
		e, err := schemas.ParseEventWithValue([]byte(`{"store":"mem","key":"k",` + f + `}`))
		must(r.t, err)
		events = append(events, Seen{Event: e})
	}
	must(r.t, r.Observe(r.t.Context(), events...))
}

func valueOf(key, text string) Value {
	hash, _ := schemas.HashJSON([]byte(strconv.Quote(text)))
	return Value{Store: "mem", Key: key, Hash: hash, Value: []byte(strconv.Quote(text))}
}

func hashOf(text string) schemas.Hash { return valueOf("", text).Hash }

// The id of a write is its text, unless more says otherwise.
func intent(text string, more ...string) string {
	fields := `"type":"intent","writer":"agent","write_id":"` + text + `","hash":"` + hashOf(text).String() + `"`
	for _, field := range more {
		fields += "," + field
	}
	return fields
}

func valued(text string) string {
	return `"type":"intent","writer":"agent","write_id":"` + text + `","value":"` + text + `"`
}
func ack(id string) string      { return `"type":"ack","write_id":"` + id + `"` }
func abort(id string) string    { return `"type":"abort","write_id":"` + id + `"` }
func change(text string) string { return `"type":"change","value":"` + text + `"` }
func row(text string) string    { return `"type":"row","value":"` + text + `"` }
func forgets(id string) string {
	return `"type":"intent","writer":"agent","op":"forget","write_id":"` + id + `"`
}

const deletion = `"type":"change","op":"delete"`

func (r *rig) write(text string) { r.send(intent(text), change(text), ack(text)) }

func (r *rig) wait(d time.Duration) {
	r.clock.Add(d.Microseconds())
	_, err := r.Sweep(r.t.Context())
	must(r.t, err)
}

// besiege tampers often, and waits out retention.
func (r *rig) besiege() {
	var flood []string
	for i := range 100 {
		flood = append(flood, change("bad"+strconv.Itoa(i)))
	}
	r.send(flood...)
	if all, _, err := r.Holdings("mem", "k"); err != nil || len(all) > 32 {
		r.t.Fatalf("%d values are held: %v", len(all), err)
	}
	r.send(deletion)
	r.wait(2 * month)
	r.wait(2 * month)
	r.lacks("bad0", "bad99")
}

func (r *rig) has(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if got, err := r.Get("mem", "k", hashOf(text)); err != nil || string(got.Value) != strconv.Quote(text) {
			r.t.Fatalf("%s: got %s, %v", text, got.Value, err)
		}
	}
}

func (r *rig) lacks(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if _, err := r.Get("mem", "k", hashOf(text)); !errors.Is(err, ErrNotFound) {
			r.t.Fatalf("%s is held, or %v", text, err)
		}
	}
}

func (r *rig) pathOf(key string) string {
	g, err := r.unlock()
	must(r.t, err)
	return filepath.Join(r.dir, g.nameOf("mem", key))
}

func (r *rig) eachFile(visit func(path string, mode fs.FileMode, data []byte)) {
	must(r.t, filepath.Walk(r.dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		visit(path, info.Mode(), data)
		return err
	}))
}
