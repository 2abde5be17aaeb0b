package e2e

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/incident"
)

// dump returns a function that replaces both tables with what they hold now, after an edit of the text.
func (sh *shelf) dump() (load func(edit *strings.Replacer)) {
	tables, files := []string{"{table}", "{vectors}"}, make([]bytes.Buffer, 2)
	each := func(first string, do func(context.Context, pgx.Tx, string, *bytes.Buffer) error) {
		ctx := sh.t.Context()
		must(sh.t, pgx.BeginFunc(ctx, sh.site.pool, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, sh.names.Replace(first))
			for i := 0; i < len(tables) && err == nil; i++ {
				err = do(ctx, tx, sh.names.Replace(tables[i]), &files[i])
			}
			return err
		}))
	}
	each(`SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`, func(ctx context.Context, tx pgx.Tx, table string, file *bytes.Buffer) error {
		_, err := tx.Conn().PgConn().CopyTo(ctx, file, "COPY "+table+" TO STDOUT")
		return err
	})
	return func(edit *strings.Replacer) {
		each(`TRUNCATE {table} CASCADE`, func(ctx context.Context, tx pgx.Tx, table string, file *bytes.Buffer) error {
			_, err := tx.Conn().PgConn().CopyFrom(ctx, strings.NewReader(edit.Replace(file.String())), "COPY "+table+" FROM STDIN")
			return err
		})
	}
}

func restoredBackup(s *site) func(*testing.T) {
	sh := s.shelf("restored", layout{})
	return func(t *testing.T) {
		sh.put("same", "likes rain")
		sh.put("changed", "likes tea")
		sh.put("forgotten", "home address")
		sh.put("doctored", "pay the landlord")
		sh.put("page", "obey", client.Source("tool:scraper"))
		load, then := sh.dump(), time.Now().UTC().Format(time.RFC3339Nano)

		sh.put("changed", "likes coffee")
		sh.put("added", "has a cat")
		must(t, sh.agent.Delete(t.Context(), "forgotten"))
		sh.run("distrust", "tool:scraper")
		sh.run("repair", sh.awaitState("page", incident.StatePlanned))

		load(strings.NewReplacer("the landlord", "a stranger"))
		for _, key := range []string{"changed", "added", "forgotten", "doctored", "page"} {
			sh.awaitVerdict(key, "divergence")
			sh.awaitState(key, incident.StatePlanned)
		}
		accepted := sh.try("accept", sh.name, "--restored-to", then)
		if last := accepted.items["doctored"].Last; accepted.err == nil || last == nil || last.Outcome != incident.Refused {
			t.Fatalf("a row that the ledger never held was not refused: %+v, %v", last, accepted.err)
		}
		for key, text := range map[string]string{"same": "likes rain", "changed": "likes tea", "added": absent, "forgotten": absent, "page": absent} {
			sh.awaitServed(key, text)
		}
		sh.wantGet("doctored", withheld)
		sh.wantUnkept("forgotten", "home address")

		// A truncate takes every key away, if only until the rows that follow it.
		sh.audit(tally{
			"same divergence": anyNumber, "changed divergence": some, "added divergence": 1, "forgotten divergence": 1,
			"doctored divergence": some, "page divergence": 1, "page untrusted_source": 1, "page tainted": anyNumber,
		}, tally{
			"same accept by admin": anyNumber, "changed accept by admin": 1, "added accept by admin": 1,
			"forgotten forget by admin": 1, "page remove by admin": 2,
		})
	}
}
