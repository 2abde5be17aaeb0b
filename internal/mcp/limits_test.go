package mcp

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/schemas"
)

func TestALineOverTheLimitKeepsItsEndAndSparesTheNext(t *testing.T) {
	const limit = 100_000
	var got []string
	eachLine(strings.NewReader(strings.Repeat("a", limit)+"\n\n"+strings.Repeat("b", 3*limit)+"end\nlast"), limit, func(line []byte, whole bool) {
		got = append(got, fmt.Sprintf("%d %s %v", len(line), line[len(line)-3:], whole))
	})
	if want := []string{"100000 aaa true", "256 end false", "4 ast true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheSpoolKeepsOrderAcrossSegmentsAndATornLine(t *testing.T) {
	s := spool(t.TempDir())
	var want, got []string
	for range 5 {
		var events []*schemas.Event
		for range 700 {
			want = append(want, fmt.Sprint(len(want)))
			events = append(events, &schemas.Event{Type: schemas.TypeAck, Store: "mcp", Key: "key", WriteID: want[len(want)-1]})
		}
		if err := s.add(events); err != nil {
			t.Fatal(err)
		}
		if err := s.write([]byte("\n{\"type\":\"ack\",\"sto")); err != nil {
			t.Fatal(err)
		}
	}
	paths, _ := s.segments()
	for _, path := range paths {
		events, _ := readSegment(path)
		for _, e := range events {
			got = append(got, e.WriteID)
		}
	}
	if len(paths) < 2 || !slices.Equal(got, want) {
		t.Errorf("%d segments gave %d of %d events, or in another order", len(paths), len(got), len(want))
	}
}

func TestNeitherHashCanBeGuessedWithoutTheSecret(t *testing.T) {
	items := []item{named("Alice")}
	one, other := secret("one"), secret("other")
	if one.key(items[0]) == other.key(items[0]) || one.hash("key", items) == other.hash("key", items) {
		t.Error("a hash does not depend on the secret")
	}
}

func TestALostSecretIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/"+stateName, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := createSecret(dir); err != nil {
		t.Fatal(err)
	}
	if _, err := readSecret(dir); err == nil || !strings.Contains(err.Error(), "backup") {
		t.Errorf("a new secret would make every memory look inserted; got %v", err)
	}
}
