package postgres

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/schemas"
)

// model is the table's truth: each key's body letter and meta.
type model map[string][2]string

func (m model) hashes() map[string]schemas.Hash {
	hashes := map[string]schemas.Hash{}
	for key, v := range m {
		hashes[key] = hashOf(both(v[0], v[1]))
	}
	return hashes
}

// step makes one random change, and returns its SQL.
func (m model) step(random *rand.Rand, meta string) string {
	key, other, letter := fmt.Sprint(random.IntN(8)), fmt.Sprint(random.IntN(12)), string(rune('a'+random.IntN(26)))
	v, exists := m[key]
	_, taken := m[other]
	where := " WHERE id = '" + key + "'"
	switch choice := random.IntN(12); {
	case !exists:
		m[key] = [2]string{letter, meta}
		return fmt.Sprintf("INSERT INTO memories VALUES ('%s', %s, '%s')", key, bigSQL(letter), meta)
	case choice == 0:
		delete(m, key)
		return "DELETE FROM memories" + where
	case choice == 1 && !taken:
		delete(m, key)
		m[other] = v
		return "UPDATE memories SET id = '" + other + "'" + where
	case choice < 4:
		m[key] = [2]string{letter, v[1]}
		return setBody(letter) + where
	case choice < 6:
		return "UPDATE memories SET hits = 1" + where
	default:
		m[key] = [2]string{v[0], meta}
		return setMeta(meta) + where
	}
}

// Whatever is remembered, spilled or read back, and however late: a change
// shows its row as it was at that commit, and the events add up to the table.
func TestNoChangeHasAFalseHash(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			r := newRig(t, memories, publish)
			r.cfg.Content = []string{"body", "meta"}
			r.limits.recentBytes, r.limits.transactionRows = int(seed%2)*60_000, 2+int(seed/2)*100
			r.start()
			r.news()
			truth, shown := model{}, map[string]schemas.Hash{}
			for round := range 6 {
				if round%2 == 0 {
					r.pause()
				}
				commits := r.commitRandomly(random, truth, round)
				if round%2 == 0 {
					r.start()
				}
				for _, e := range r.news() {
					if e.Type == schemas.TypeChange && e.Hash != commits.at(e.Position[1])[e.Key] {
						t.Fatalf("round %d: key %s was not so at %v", round, e.Key, e.Position)
					}
					applyTo(shown, e)
				}
				if !maps.Equal(shown, truth.hashes()) {
					t.Fatalf("round %d: the events do not add up to the table", round)
				}
			}
		})
	}
}

// timeline is the table's state after each commit, with the WAL's end just then.
type timeline []struct {
	end    int64
	hashes map[string]schemas.Hash
}

func (l timeline) at(commit int64) map[string]schemas.Hash {
	for _, state := range l {
		if commit < state.end {
			return state.hashes
		}
	}
	return nil
}

func (r *rig) commitRandomly(random *rand.Rand, truth model, round int) timeline {
	conn := r.connect()
	defer hangUp(conn)
	commits := make(timeline, 15)
	for i := range commits {
		var steps []string
		for j := range 1 + random.IntN(3) {
			steps = append(steps, truth.step(random, fmt.Sprint(round, i, j)))
		}
		separator := []string{"; ", "; SAVEPOINT s; "}[random.IntN(2)]
		_, err := conn.Exec(r.t.Context(), "BEGIN; "+strings.Join(steps, separator)+"; COMMIT")
		must(r.t, err)
		must(r.t, conn.QueryRow(r.t.Context(), "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint").Scan(&commits[i].end))
		commits[i].hashes = truth.hashes()
	}
	return commits
}

func applyTo(shown map[string]schemas.Hash, e *schemas.Event) {
	switch {
	case e.Phase == schemas.PhaseBegin:
		clear(shown)
	case e.Op == schemas.OpDelete:
		delete(shown, e.Key)
	case e.Key != "":
		shown[e.Key] = e.Hash
	}
}
