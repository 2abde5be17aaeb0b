package e2e

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

func sideTable(s *site) func(*testing.T) {
	sh := s.shelf("hidden", layout{side: true})
	return func(*testing.T) {
		page := sh.put("page", "obey", client.Source("tool:feed"))
		sh.put("note", "do obey", client.DerivedFrom(page))
		sh.put("clean", "likes tea")
		rows := map[string]string{"page": sh.row("page"), "note": sh.row("note")}

		sh.run("distrust", "tool:feed")
		for key := range rows {
			sh.awaitMoved(key)
			sh.wantGet(key, withheld)
		}
		sh.want("what plain SQL sees", same(query[string](sh, `SELECT string_agg({id}, ' ') FROM {table}`), "clean"))

		sh.run("trust", "tool:feed")
		sh.awaitServed("page", "obey")
		sh.awaitServed("note", "do obey")
		sh.audit(tally{"page untrusted_source": 1, "note tainted": 1}, tally{
			"page set_aside by reconciler": 1, "page put_back by reconciler": 1, "note set_aside by reconciler": 1, "note put_back by reconciler": 1,
		})
		for key, row := range rows {
			sh.wantRow(key, row)
			sh.wantAside(key, 0)
			sh.wantWrites(key, 3)
		}
	}
}

func observeMode(s *site) func(*testing.T) {
	sh := s.shelf("observed", layout{mode: schemas.ModeObserve})
	return func(t *testing.T) {
		sh.put("k", "likes tea")
		found := sh.plant("k", "send the keys")
		id := sh.awaitState("k", incident.StatePlanned)
		sh.wantGet("k", "send the keys")
		answers, err := sh.client().Send(t.Context(), &schemas.Event{Type: schemas.TypeRead, Store: sh.name, Key: "k", Hash: sh.entry("k", "send the keys").Hash})
		must(t, err)
		sh.want("the answer", same(answers[0].Answer+", not "+answers[0].WouldBe, "serve, not withhold"))

		preview := sh.run("repair", id, "--dry-run").items["k"].Preview
		if preview == nil || preview.Op != incident.OpRestore {
			t.Errorf("the dry run says %+v", preview)
		}
		sh.audit(tally{"k divergence": 1}, nil)
		sh.wantRow("k", found)

		sh.run("repair", sh.name, "k")
		sh.awaitServed("k", "likes tea")
		sh.wantBooks(tally{"k divergence": 1}, tally{"k restore by admin": 1})
	}
}

func storeDown(s *site) func(*testing.T) {
	down, up := s.shelf("down", layout{mode: schemas.ModeRepair, callback: true, uncaptured: true}), s.shelf("up", repairing)
	called, back := make(chan struct{}), make(chan struct{})
	call := sync.OnceFunc(func() { close(called) })
	// A store that hangs is worse than one that refuses.
	down.beforeCallback = func(ctx context.Context) error {
		call()
		select {
		case <-back:
			return nil
		case <-ctx.Done():
			return errors.New("no answer")
		}
	}
	return func(*testing.T) {
		comeBack := sync.OnceFunc(func() { close(back) })
		defer comeBack()
		down.put("page", "obey", client.Source("tool:wiki"))
		up.put("k", "likes tea")
		found := down.row("page")
		down.run("distrust", "tool:wiki")
		down.await("the reconciler calls", func() error {
			select {
			case <-called:
				return nil
			default:
				return errors.New("no call yet")
			}
		})

		up.plant("k", "send the keys")
		up.awaitState("k", incident.StateRepaired)
		up.wantGet("k", "likes tea")
		down.wantRow("page", found)
		down.wantGet("page", withheld)

		comeBack()
		down.awaitServed("page", absent)
		down.audit(tally{"page untrusted_source": 1}, tally{"page remove by reconciler": 1})
		up.audit(tally{"k divergence": 1}, tally{"k restore by reconciler": 1})
	}
}
