package detect_test

import (
	"compress/gzip"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/memvigil/memvigil/schemas"
)

var pin = flag.String("pin", "", "write this release's state to that file under testdata/released")

// released is a partition as a release left it, with the rest of its log and what that must give.
type released struct {
	Rows     [][2][]byte
	Next     int64
	Log      [][]byte
	Verdicts []string
}

// A failure here means that stored state or feedback needs a migration. The files never change.
func TestWhatAReleaseStoredStillOpens(t *testing.T) {
	if *pin != "" {
		pinRelease(t, filepath.Join("testdata", "released", *pin))
	}
	paths, err := filepath.Glob("testdata/released/*.json.gz")
	if err != nil || len(paths) == 0 {
		t.Fatal("no released state", err)
	}
	for _, path := range paths {
		w := newWorker(t)
		file, err := os.Open(path)
		w.check(err)
		defer file.Close()
		unzipped, err := gzip.NewReader(file)
		w.check(err)
		var r released
		w.check(json.NewDecoder(unzipped).Decode(&r))
		for _, row := range r.Rows {
			w.state.Set(row[0], row[1])
		}
		w.check(w.state.Commit(r.Next))
		w.crash()
		if got := w.finish(r.Log); len(got) == 0 || !slices.Equal(got, r.Verdicts) {
			t.Errorf("%s:\n got %q\nwant %q", path, got, r.Verdicts)
		}
	}
}

func (w *worker) finish(log [][]byte) (verdicts []string) {
	for _, record := range log {
		input, err := schemas.Decode(record)
		w.check(err)
		outputs, err := w.rules.Apply(input, w.next)
		w.check(err)
		w.next++
		for _, output := range outputs {
			if v, ok := output.(*schemas.Verdict); ok {
				verdicts = append(verdicts, v.Kind+" "+v.Clears+v.Reason+" "+v.Store+":"+v.Key+v.Segment+" "+v.Finding)
			}
		}
	}
	return verdicts
}

func pinRelease(t *testing.T, path string) {
	rng := rand.New(rand.NewPCG(1, 1))
	c, w := newCluster(t, rng, 1), newWorker(t)
	c.run(everything(rng))
	var log [][]byte
	for _, input := range c.logs[0] {
		record, err := schemas.Encode(input)
		w.check(err)
		log = append(log, record)
	}
	w.finish(log[:len(log)/2])
	w.commit()
	r := released{Next: w.next, Log: log[w.next:]}
	w.state.Scan(nil, nil, func(key, value []byte) bool {
		r.Rows = append(r.Rows, [2][]byte{slices.Clone(key), slices.Clone(value)})
		return true
	})
	r.Verdicts = w.finish(r.Log)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	w.check(err)
	zipped := gzip.NewWriter(file)
	w.check(json.NewEncoder(zipped).Encode(r))
	w.check(zipped.Close())
	w.check(file.Close())
}
