package consumer

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

func (l topics) reader(cfg Config, cursor string) *Reader {
	r := got(open(l.t.Context(), l, cfg, cursor))
	l.t.Cleanup(func() { _ = r.Close() })
	return r
}

// wantNext takes ids in any order.
func wantNext(t *testing.T, r *Reader, want ...string) {
	t.Helper()
	var ids []string
	for range want {
		v, err := r.Next(within(t, patience))
		if err != nil {
			t.Fatalf("after %q: %v", ids, err)
		}
		ids = append(ids, v.ID)
	}
	if slices.Sort(ids); !slices.Equal(ids, want) {
		t.Fatalf("got %q, want %q", ids, want)
	}
}

func nextError(t *testing.T, r *Reader) error {
	_, err := r.Next(within(t, patience))
	return err
}

func TestEachVerdictComesOnceWhereverTheReaderRestarts(t *testing.T) {
	l := newTopics(t)
	second := func(v *schemas.Verdict) { v.ID, v.Origin.Ordinal = "0-2b", 1 }
	// A crashed detector repeats its last batch, and a zombie an old one.
	l.put(topology.Verdicts, 0, verdict(0, 0), verdict(0, 2), verdict(0, 2), verdict(0, 2, second), verdict(0, 5), verdict(0, 0), verdict(0, 2), verdict(0, 9))
	l.put(topology.Verdicts, 1, verdict(1, 1), verdict(1, 1), verdict(1, 3))
	want := []string{"0-0", "0-2", "0-2b", "0-5", "0-9", "1-1", "1-3"}
	wantNext(t, l.reader(Config{}, Start), want...)

	var ids []string
	for cursor := Start; len(ids) < len(want); {
		r := l.reader(Config{}, cursor)
		ids, cursor = append(ids, got(r.Next(within(t, patience))).ID), r.Cursor()+"\r\n"
	}
	slices.SortStableFunc(ids, func(a, b string) int { return strings.Compare(a[:1], b[:1]) })
	if !slices.Equal(ids, want) {
		t.Errorf("got %q, want %q", ids, want)
	}

	atEnd := l.reader(Config{}, End).Cursor()
	l.put(topology.Verdicts, 0, verdict(0, 5), verdict(0, 10))
	wantNext(t, l.reader(Config{}, atEnd), "0-10")
}

func TestInfoVerdictsKeepTheirPlaceWhileTheyAreOff(t *testing.T) {
	l := newTopics(t)
	l.put(topology.VerdictsInfo, 0, verdict(0, 0), verdict(0, 7))
	check(l.Trim(t.Context(), topology.VerdictsInfo, 0, 1)) // What expired before anybody asked is no loss.
	l.put(topology.Verdicts, 0, verdict(0, 3))
	r := l.reader(Config{Info: true}, Start)
	wantNext(t, r, "0-3", "0-7")

	l.put(topology.VerdictsInfo, 0, verdict(0, 8))
	l.put(topology.Verdicts, 0, verdict(0, 9))
	r = l.reader(Config{}, r.Cursor())
	wantNext(t, r, "0-9")
	wantNext(t, l.reader(Config{Info: true}, r.Cursor()), "0-8")
}

func TestNothingIsSkippedUnasked(t *testing.T) {
	l := newTopics(t)
	l.put(topology.Verdicts, 1, verdict(1, 0), verdict(1, 1), verdict(1, 2), []byte("junk"), newerRecord, verdict(1, 3))
	check(l.Trim(t.Context(), topology.Verdicts, 1, 2))
	r := l.reader(Config{}, Start)
	passes := func(kind error, text string) {
		t.Helper()
		wantError(t, nextError(t, r), kind, text)
		wantError(t, nextError(t, r), kind, text)
		r = l.reader(Config{}, r.Cursor())
		r.Skip() // It has not been told yet.
		wantError(t, nextError(t, r), kind, text)
		r.Skip()
		r.Skip()
		r = l.reader(Config{}, r.Cursor())
	}
	passes(ErrLost, "offsets 0 to 1 in partition 1 of verdicts")
	wantNext(t, r, "1-2")
	passes(ErrUnreadable, "offset 3 in partition 1 of verdicts")
	passes(schemas.ErrUnknownSchema, "offset 4")
	wantNext(t, r, "1-3")

	_, err := r.Next(within(t, time.Millisecond))
	wantError(t, err, context.DeadlineExceeded, "")
	go r.Close()
	wantError(t, nextError(t, r), errClosed, "")
}

// switched is a log that is down while it has no topics.
type switched struct {
	topics
	now atomic.Pointer[topics]
}

func (s *switched) Bounds(ctx context.Context, topic string, partition int) (start, end int64, err error) {
	if l := s.now.Load(); l != nil {
		return l.Bounds(ctx, topic, partition)
	}
	return 0, 0, streams.ErrUnavailable
}

func (s *switched) Fetch(ctx context.Context, topic string, partition int, offset int64, _ time.Duration) (streams.Batch, error) {
	if l := s.now.Load(); l != nil {
		return l.Fetch(ctx, topic, partition, offset, 10*time.Millisecond)
	}
	return streams.Batch{}, streams.ErrUnavailable
}

func TestALongOutageIsWaitedOutAndTheTopicIsCheckedAfterIt(t *testing.T) {
	l, other := newTopics(t), newTopics(t)
	other.put(topology.Verdicts, 0, verdict(0, 7), verdict(0, 8))
	log := &switched{topics: l}
	r := got(open(t.Context(), log, Config{}, Start))
	defer r.Close()
	down := func() {
		log.now.Store(nil)
		eventually(t, "the outage shows", func() bool { return r.lanes[0].outage.Load() != nil })
		_, err := r.Next(within(t, time.Millisecond))
		wantError(t, err, context.DeadlineExceeded, "during an outage")
	}
	down()
	l.put(topology.Verdicts, 0, verdict(0, 0))
	log.now.Store(&l)
	wantNext(t, r, "0-0")
	down()
	log.now.Store(&other)
	wantError(t, nextError(t, r), ErrOtherLog, "made anew")
}

func TestACursorThatDoesNotFitIsRefused(t *testing.T) {
	l := newTopics(t)
	l.put(topology.Verdicts, 0, verdict(0, 0), verdict(0, 1))
	r := l.reader(Config{}, Start)
	wantNext(t, r, "0-0", "0-1")
	refused := func(l topics, cursor string, kind error, text string) {
		t.Helper()
		_, err := open(t.Context(), l, Config{}, cursor)
		wantError(t, err, kind, text)
	}
	good := r.Cursor()
	for n := 1; n < len(good); n++ {
		refused(l, good[:n], ErrCursor, "cut short")
	}
	refused(l, strings.Repeat("A", maxCursorBytes+1), ErrCursor, "bytes long")
	refused(l, base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32([]byte{2}, crc32.ChecksumIEEE([]byte{2}))), ErrCursor, "format 2")

	other := newTopics(t)
	refused(other, good, ErrOtherLog, "cluster")
	// Topics that were made anew on the same cluster.
	r.cursor.Log = got(other.ID(t.Context()))
	refused(other, r.Cursor(), ErrOtherLog, "ends at 0")
	other.put(topology.Verdicts, 0, verdict(0, 4), verdict(0, 5), verdict(0, 6))
	refused(other, r.Cursor(), ErrOtherLog, "is not the verdict that was read")
}

func TestACursorOfFormat1StillOpens(t *testing.T) {
	const stored = "AaQBY2xvZwJibS4DgqMBBwIao6a_QwOBgwAZASwBoASCoQECoIRjzt8"
	want := cursor{Log: "log", Prefix: "m.", Verdicts: []position{{place{7, 2745614147}, [][3]int64{{0, 300, 1}}}, {}}, Info: []position{{place: place{Next: 2}}, {}}}
	if c, err := decodeCursor(stored); err != nil || !reflect.DeepEqual(c, want) || want.encode() != stored {
		t.Errorf("got %+v, %v; and it is now written %s", c, err, want.encode())
	}
	if sum := sumOf(&schemas.Verdict{ID: "id", At: 1}); sum != 3102779378 {
		t.Errorf("a verdict's sum is now %d", sum)
	}
}
