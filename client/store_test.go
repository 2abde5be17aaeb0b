package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

func hashOf(t *testing.T, value any) schemas.Hash {
	t.Helper()
	h, err := Hash(value)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestPutGetAndDeleteFollowTheProtocol(t *testing.T) {
	f, store := newFake(t, Writer("agent"), LeaseToken(3), Source("default"), Reader("thread"))
	parent, expiry := schemas.Parent{Store: "log", Key: "p", Hash: hashOf(t, "SECRET parent")}, time.Now().Add(time.Hour)
	expectOutcome(t, store.Put(t.Context(), "k", "SECRET", Source("user:1"), DerivedFrom(parent), Claim("SECRET fact"), Corrects(), ExpiresAt(expiry)), nil)
	if value, err := store.Get(t.Context(), "k", Replica()); value != "SECRET" || err != nil {
		t.Errorf("got %q, %v", value, err)
	}
	expectOutcome(t, store.Delete(t.Context(), "k", Consolidated()), nil)
	f.expect(t, "intent PUT ack GET read intent GET DELETE ack GET read")

	hash, version, put, forget := hashOf(t, "SECRET"), new(int64(7)), f.events[0].WriteID, f.events[3].WriteID
	for i, want := range []schemas.Event{
		{Type: "intent", WriteID: put, Op: "write", Writer: "agent", Token: 3, Hash: hash, Source: []string{"user:1"},
			DerivedFrom: []schemas.Parent{parent}, Claim: hashOf(t, "SECRET fact"), Corrects: true, ExpiresAt: schemas.TimeOf(expiry)},
		{Type: "ack", WriteID: put, Version: version},
		{Type: "read", Hash: hash, Version: version, Reader: "thread", Replica: true},
		{Type: "intent", WriteID: forget, Op: "forget", Writer: "agent", Token: 3, Consolidated: true},
		{Type: "ack", WriteID: forget},
		{Type: "read", Absent: true, Reader: "thread"},
	} {
		got := *f.events[i]
		if want.Store, want.Key, want.ID, want.At = "mem", "k", got.ID, got.At; !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
	if put == forget || strings.Contains(f.bodies.String(), "SECRET") {
		t.Errorf("a write id repeats, or memory text was sent:\n%s", &f.bodies)
	}
}

func TestAReadIsDatedFromItsStart(t *testing.T) {
	f, store := newFake(t)
	var began schemas.Time
	store.backend.Get = func(context.Context, string) (string, *int64, error) {
		began = schemas.TimeOf(time.Now())
		time.Sleep(2 * time.Millisecond)
		return "", nil, fmt.Errorf("no rows: %w", ErrNotFound)
	}
	_, err := store.Get(t.Context(), "k")
	if expectOutcome(t, err, ErrNotFound); f.events[0].At == 0 || f.events[0].At > began {
		t.Errorf("at is %s, but the read began at %s", f.events[0].At, began)
	}
}

func TestAWithheldKeyNeverLooksAbsent(t *testing.T) {
	f, store := newFake(t)
	f.answers, f.values["planted"] = []string{schemas.Withhold}, "poison"
	for _, key := range []string{"planted", "removed"} {
		value, err := store.Get(t.Context(), key)
		withheld, _ := errors.AsType[*WithheldError](err)
		if value != "" || errors.Is(err, ErrNotFound) || !reflect.DeepEqual(withheld, &WithheldError{"mem", key, []string{"f1"}}) {
			t.Errorf("%s: got %q, %v", key, value, err)
		}
	}
}

func TestRetryReadsTheStoreAgain(t *testing.T) {
	f, store := newFake(t)
	f.answers, f.values["k"] = []string{schemas.Retry, schemas.Retry, schemas.Serve}, "v"
	if value, err := store.Get(t.Context(), "k"); value != "v" || err != nil || f.events[0].ID == f.events[1].ID {
		t.Errorf("got %q, %v", value, err)
	}
	f.expect(t, "GET read GET read GET read")
}

func TestAnUnverifiedReadServesNothing(t *testing.T) {
	for name, fault := range map[string]func(*fake){
		"server down":    func(f *fake) { f.down = schemas.TypeRead },
		"endless retry":  func(f *fake) { f.answers = []string{schemas.Retry} },
		"unknown answer": func(f *fake) { f.answers = []string{"perhaps"} },
	} {
		f, store := newFake(t)
		fault(f)
		f.values["k"], store.rereadFor = "v", 20*time.Millisecond
		for _, key := range []string{"k", "absent"} {
			value, err := store.Get(t.Context(), key)
			if expectOutcome(t, err, ErrUnverified); value != "" {
				t.Errorf("%s: served %q", name, value)
			}
		}
	}
}

func TestPutOutcomes(t *testing.T) {
	timeout, rejected := errors.New("timed out"), fmt.Errorf("%w: constraint", ErrNotWritten)
	for name, c := range map[string]struct {
		down             schemas.Type
		backend, outcome error
		history          string
	}{
		"intent not logged":     {down: "intent", outcome: ErrNotWritten, history: "abort"},
		"ack not logged":        {down: "ack", outcome: ErrUnacknowledged, history: "intent PUT"},
		"outcome open":          {backend: timeout, outcome: timeout, history: "intent"},
		"certainly not written": {backend: rejected, outcome: rejected, history: "intent abort"},
		"abort not logged":      {down: "abort", backend: rejected, outcome: rejected, history: "intent"},
	} {
		t.Run(name, func(t *testing.T) {
			f, store := newFake(t)
			if f.down = c.down; c.backend != nil {
				store.backend.Put = func(context.Context, string, string) (*int64, error) { return nil, c.backend }
			}
			expectOutcome(t, store.Put(t.Context(), "k", "v"), c.outcome)
			f.expect(t, c.history)
		})
	}
}

func TestABadPutTouchesNothing(t *testing.T) {
	f, store := newFake(t)
	expectOutcome(t, store.Put(t.Context(), "", "v"), ErrNotWritten)
	expectOutcome(t, Wrap(store.client, "mem", Backend[float64]{}).Put(t.Context(), "k", math.NaN()), ErrNotWritten)
	f.expect(t, "")
}

func TestTheAckOutlivesItsContext(t *testing.T) {
	f, store := newFake(t)
	ctx, cancel := context.WithCancel(t.Context())
	store.backend.Put = func(context.Context, string, string) (*int64, error) { cancel(); return nil, nil }
	expectOutcome(t, store.Put(ctx, "k", "v"), nil)
	f.expect(t, "intent ack")
}

func TestDeleteOutcomes(t *testing.T) {
	for name, c := range map[string]struct {
		left, answer string
		down         schemas.Type
		outcome      error
	}{
		"gone, with a finding open":   {answer: schemas.Withhold},
		"gone, with another in sight": {answer: schemas.Retry},
		"still there":                 {left: "old", answer: schemas.Withhold, outcome: ErrNotForgotten},
		"still there, with no lease":  {left: "old", answer: schemas.Serve, outcome: ErrNotForgotten},
		"written again":               {left: "new", answer: schemas.Serve},
		"replaced by an intruder":     {left: "new", answer: schemas.Withhold, outcome: ErrNotForgotten},
		"never settles":               {left: "old", answer: schemas.Retry, outcome: ErrUnverified},
		"read not logged":             {down: "read", outcome: ErrUnverified},
		"ack not logged":              {down: "ack", outcome: ErrUnacknowledged},
	} {
		t.Run(name, func(t *testing.T) {
			f, store := newFake(t)
			f.values["k"], f.answers, f.down, store.rereadFor = "old", []string{c.answer}, c.down, 20*time.Millisecond
			if c.left != "" {
				store.backend.Delete = func(ctx context.Context, key string) error { _, err := f.put(ctx, key, c.left); return err }
			}
			expectOutcome(t, store.Delete(t.Context(), "k"), c.outcome)
		})
	}
}

func TestDeletingAnAbsentKeySucceeds(t *testing.T) {
	f, store := newFake(t)
	expectOutcome(t, store.Delete(t.Context(), "k"), nil)
	f.expect(t, "intent GET DELETE ack GET read")
}

func TestHashIsOfTheJSONForm(t *testing.T) {
	if hashOf(t, struct{ B, A any }{"<é>", 1.5}) != hashOf(t, json.RawMessage(`{"A": 1.50, "B": "<\u00e9>"}`)) {
		t.Error("a struct and its JSON text hash differently")
	}
}
