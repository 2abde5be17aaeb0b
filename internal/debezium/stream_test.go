package debezium

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/schemas"
)

func TestRecordsBecomeEvents(t *testing.T) {
	u := func(tx, n int, id, body string) string { return change(opUpdate, tx, n, id, body) }
	// It has the position of the last change, whose own LSN may be below the commit before it.
	blocking := func(n int, body string) string {
		return strings.NewReplacer(`"false"`, `"last"`, `\"300\"]`, `\"250\"]`, "1700000000003", fmt.Sprint(epoch+3+n)).Replace(change(opRead, 3, 0, "a", body))
	}
	for name, c := range map[string]struct{ records, want []string }{
		"a row is judged at commit": {
			[]string{u(2, 1, "a", "half"), u(2, 2, "b", "1"), u(2, 3, "a", "2"), u(3, 1, "a", "3")},
			[]string{`change a "2"`, `change b "1"`, `change a "3"`},
		},
		"a restart in a transaction": {
			[]string{u(2, 1, "a", "1"), u(3, 1, "a", "half"), u(2, 1, "a", "1"), u(3, 1, "a", "half"), u(3, 2, "a", "2")},
			[]string{`change a "1"`, `change a "2"`},
		},
		"a repeat after a gap": {
			[]string{u(2, 1, "a", "1"), u(3, 1, "a", "2"), u(4, 1, "b", "1"), "secret", u(2, 1, "a", "1"), u(3, 1, "a", "2"), u(5, 1, "c", "1")},
			[]string{`change a "1"`, `change a "2"`, "gap record_unreadable", `change b "1"`, `change c "1"`},
		},
		"a restored database": {
			[]string{u(5, 1, "a", "1"), strings.ReplaceAll(u(2, 1, "a", "2"), "1700000000002", "1700000000009")},
			[]string{`change a "1"`, "gap database_restored", `change a "2"`},
		},
		"a truncate": {
			[]string{u(2, 1, "a", "1"), change(opTruncate, 2, 2, "", ""), change(opCreate, 2, 3, "b", "1")},
			[]string{"truncate", `change b "1"`},
		},
		"a tombstone and a message": {
			[]string{change(opDelete, 2, 1, "a", ""), "", `{"op":"m","source":{}}`, u(3, 1, "b", "1")},
			[]string{"delete a", `change b "1"`},
		},
		"a tombstone alone": {[]string{""}, []string{"gap record_unreadable"}},
		"a touch": {
			[]string{u(2, 1, "b", defaultPlaceholder), u(3, 1, "a", defaultPlaceholder)},
			[]string{`change a "0"`},
		},
		"a placeholder that was inserted": {
			[]string{change(opCreate, 2, 1, "a", defaultPlaceholder)},
			[]string{`change a "` + defaultPlaceholder + `"`},
		},
		"an unknown large value under a new key": {
			[]string{change(opDelete, 2, 1, "b", ""), "", change(opCreate, 2, 1, "c", defaultPlaceholder)},
			[]string{"gap record_unreadable", "delete b"},
		},
		"a snapshot that is cut short and begun again": {
			[]string{row("first", 2, "a", "1"), row("true", 2, "b", "1"), row("first", 3, "a", "1"), row("last", 3, "b", "1")},
			[]string{"begin", `row a "1"`, `row b "1"`, "begin", `row a "1"`, `row b "1"`, "end"},
		},
		"a snapshot that is cut short for good": {
			[]string{row("first", 2, "a", "1"), row("true", 2, "b", "1"), u(3, 1, "a", "2")},
			[]string{"begin", `row a "1"`, `row b "1"`, `change a "2"`},
		},
		"a snapshot with a bad row": {
			[]string{row("first", 2, "a", "1"), "{", row("last", 2, "b", "1"), u(3, 1, "a", "2")},
			[]string{"begin", `row a "1"`, "gap record_unreadable", `change a "2"`},
		},
		"a snapshot of one row before other tables": {
			[]string{row("first", 2, "a", "1"), u(3, 1, "a", "2")},
			[]string{"begin", `row a "1"`, "end", `change a "2"`},
		},
		"a snapshot marked by booleans": {
			[]string{strings.Replace(row("true", 2, "a", "1"), `"true"`, "true", 1), strings.Replace(u(3, 1, "a", "2"), `"false"`, "false", 1)},
			[]string{"begin", `row a "1"`, "end", `change a "2"`},
		},
		"a blocking snapshot inside a transaction": {
			[]string{u(3, 1, "b", "half"), blocking(1, "newer"), u(3, 2, "b", "whole"), u(4, 1, "a", defaultPlaceholder)},
			[]string{"begin", `row a "newer"`, "end", `change b "whole"`, `change a "0"`},
		},
		"two blocking snapshots at one position": {
			[]string{blocking(1, "1"), strings.Replace(blocking(2, "2"), `"last"`, `"first"`, 1), strings.Replace(blocking(2, "3"), `"a"`, `"b"`, 1)},
			[]string{"begin", `row a "1"`, "end", "begin", `row a "2"`, `row b "3"`, "end"},
		},
		"an incremental snapshot": {[]string{row("incremental", 2, "a", "1")}, []string{`change a "1"`}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.enrol()
			r.send(data, append(c.records, u(20, 1, "z", "last"))...)
			r.expect(append(c.want, `change z "last"`)...)
		})
	}
}

func TestPositionsRiseFromTheFirstTransaction(t *testing.T) {
	r := newRig(t)
	r.enrol()
	r.send(data, change(opUpdate, 2, 1, "a", "1"), strings.Replace(change(opUpdate, 3, 1, "a", "2"), `[\"300\"`, "[null", 1), change(opUpdate, 4, 1, "a", "3"))
	events := r.expect(`change a "1"`, `change a "2"`, `change a "3"`)
	if !slices.IsSortedFunc(events, func(a, b *schemas.Event) int { return slices.Compare(a.Position, b.Position) }) {
		t.Errorf("positions %v, %v, %v", events[0].Position, events[1].Position, events[2].Position)
	}
}

func TestALargeValueThatIsPartOfTheContent(t *testing.T) {
	r := newRig(t)
	r.section.Content, r.limits.recentBytes = []string{"body", "tag"}, rowOverhead+20
	r.send(data, row("last", 1, "a", "large"), change(opUpdate, 2, 1, "a", defaultPlaceholder))
	r.start()
	r.expect("begin", `row a {"body":"large","tag":"t1"}`, "end", `change a {"body":"large","tag":"t2"}`)
	r.committed(2)
	r.start()
	r.send(data, change(opUpdate, 3, 1, "a", defaultPlaceholder), change(opCreate, 4, 1, "b", "evicts"), change(opUpdate, 5, 1, "a", defaultPlaceholder))
	gap := r.expect(`change a {"body":"large","tag":"t3"}`, `change b {"body":"evicts","tag":"t4"}`, "gap record_unreadable")[2]
	if !strings.Contains(gap.Reason, "REPLICA IDENTITY") {
		t.Errorf("the gap gives no fix: %s", gap.Reason)
	}
}

func TestRowsPastALimit(t *testing.T) {
	r := newRig(t)
	r.section.Types["body"] = "jsonb"
	r.send(data, row("first", 1, "deep", strings.Repeat("[", 1001)+strings.Repeat("]", 1001)), row("last", 1, "fine", "1"))
	r.start()
	r.expect("begin", "row deep content is nested over 1,000 levels", "row fine 1", "end")
}
