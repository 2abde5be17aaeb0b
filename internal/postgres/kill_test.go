package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

const childEnv = "MEMVIGIL_TEST_FEED"

type childPlan struct {
	Config config.Postgres
	Dir    string
}

type stdoutSink struct{}

func (stdoutSink) Append(_ context.Context, events ...*schemas.Event) error {
	var out bytes.Buffer
	for _, e := range events {
		if err := json.NewEncoder(&out).Encode(e); err != nil {
			return err
		}
	}
	_, err := os.Stdout.Write(out.Bytes())
	return err
}

// runChild is a feed in a process of its own, for the test to kill.
func runChild(text string) {
	var plan childPlan
	if err := json.Unmarshal([]byte(text), &plan); err != nil {
		panic(err)
	}
	feed, err := New("mem", plan.Config, plan.Dir, Peers{Lane: laneOn(openLog(plan.Dir))}, stdoutSink{}, slog.New(slog.DiscardHandler))
	if err == nil {
		// The deadline ends a child whose test has died.
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		err = feed.Run(ctx)
	}
	panic(err)
}

// runAndKill records what a child appends before its SIGKILL.
func (r *rig) runAndKill(after time.Duration) {
	plan, err := json.Marshal(childPlan{r.cfg, r.dir})
	must(r.t, err)
	self, err := os.Executable()
	must(r.t, err)
	ctx, cancel := context.WithTimeout(context.Background(), after)
	defer cancel()
	child := exec.CommandContext(ctx, self)
	child.Env, child.Stderr = append(os.Environ(), childEnv+"="+string(plan)), os.Stderr
	out, err := child.Output()
	if ctx.Err() == nil {
		r.t.Fatalf("the child ended by itself: %v", err)
	}
	for line := range bytes.Lines(out[:bytes.LastIndexByte(out, '\n')+1]) {
		e, err := schemas.ParseEvent(line)
		must(r.t, err)
		r.sink.events = append(r.sink.events, e)
	}
}

func TestKillsLoseNothingAndGiveNoGap(t *testing.T) {
	t.Parallel()
	const keys = 5000
	r := newRig(t, memories, publish, fmt.Sprintf(`INSERT INTO memories SELECT n, 0 FROM generate_series(0, %d) n`, keys-1))
	var (
		writer  sync.WaitGroup
		stop    = make(chan struct{})
		written = 0
		conn    = r.connect()
	)
	defer hangUp(conn)
	writer.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(2 * time.Millisecond):
				written++
				if _, err := conn.Exec(context.Background(), fmt.Sprintf(`UPDATE memories SET body = %d WHERE id = '%d'`, written, written%50)); err != nil {
					t.Error(err)
				}
			}
		}
	})
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 20 {
		r.runAndKill(time.Duration(20+random.IntN(10+i*i*5)) * time.Millisecond)
	}
	close(stop)
	writer.Wait()
	r.start()

	state, seen := map[string]schemas.Hash{}, map[schemas.Hash][]int64{}
	for _, e := range r.news() {
		if e.Type == schemas.TypeGap {
			t.Fatalf("gap: %s", e.Reason)
		}
		if earlier, again := seen[e.Hash]; again && e.Type == schemas.TypeChange {
			if !slices.Equal(earlier, e.Position) {
				t.Fatalf("a change came at %v and again at %v", earlier, e.Position)
			}
		} else if e.Key != "" {
			state[e.Key] = e.Hash
			if e.Type == schemas.TypeChange {
				seen[e.Hash] = e.Position
			}
		}
	}
	// The changes are an unbroken run, from the slot's start to the last write.
	for n := written - len(seen) + 1; n <= written; n++ {
		if seen[hashOf(fmt.Sprintf(`"%d"`, n))] == nil {
			t.Fatalf("write %d of %d is missing", n, written)
		}
	}
	want := map[string]schemas.Hash{}
	for n := range keys {
		want[fmt.Sprint(n)] = hashOf(`"0"`)
	}
	for n := 1; n <= written; n++ {
		want[fmt.Sprint(n%50)] = hashOf(fmt.Sprintf(`"%d"`, n))
	}
	if len(seen) == 0 || !maps.Equal(state, want) {
		t.Errorf("after %d changes the events do not add up to the table", len(seen))
	}
}
