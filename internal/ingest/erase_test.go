package ingest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// made is a write of "store key", from parents in the same form.
func made(place, value string, parents ...string) string {
	store, key, _ := strings.Cut(place, " ")
	var cited []string
	for _, parent := range parents {
		store, key, _ := strings.Cut(parent, " ")
		cited = append(cited, fmt.Sprintf(`{"store":%q,"key":%q}`, store, key))
	}
	head := fmt.Sprintf(`"store":%q,"key":%q,"write_id":%q`, store, key, value)
	return fmt.Sprintf(`{"type":"intent",%s,"writer":"agent","value":%q,"derived_from":[%s]}`+"\n"+`{"type":"ack",%[1]s}`, head, value, strings.Join(cited, ","))
}

func TestEraseReachesEveryLiveDescendant(t *testing.T) {
	r := newRig(t)
	mem := r.token("mem", config.Grant{Role: "control", Stores: []string{"mem"}})
	r.withDetector().start()
	r.want(r.post(r.admin,
		made("mem u/1", "first"), made("mem u/2", "x"), made("mem v/1", "x"),
		made("sum old", "of first", "mem u/1"), made("cache deep", "of old", "sum old"), made("sum old", "afresh", "mem v/1"),
		made("mem u/1", "second"), made("sum new", "of second", "mem u/1"),
		made("sum ring", "1", "mem u/2"), made("cache ring", "2", "sum ring"), made("sum ring", "3", "cache ring"),
		made("mem u/3", "inside", "mem u/2"), made("sum other", "x", "mem v/1"),
	), http.StatusOK, "")

	r.want(r.request(mem, `{"op":"erase","store":"mem","keys":["u/1"]}`), http.StatusForbidden, "nothing was erased")
	r.want(r.request(r.admin, `{"op":"erase","store":"mem","prefix":"u/","dry_run":true}`), http.StatusOK, `"keys":2,"recorded":1,"descendants":4`)
	if len(r.asked()) > 0 {
		t.Fatal("a refusal or a dry run was appended")
	}
	r.want(r.request(r.admin, `{"op":"erase","store":"mem","keys":["u/1","u/1"]}`), http.StatusOK, `"items":3`)
	r.want(r.request(r.admin, `{"op":"erase","store":"mem","prefix":"u/"}`), http.StatusOK, `"items":7`)
	for i, want := range []string{"[u/1] [cache deep sum new]", "[u/1 u/2] [cache deep cache ring sum new sum ring]"} {
		var descendants []string
		for _, d := range r.asked()[i].Descendants {
			descendants = append(descendants, d.Store+" "+d.Key)
		}
		if got := fmt.Sprint(r.asked()[i].Keys, slices.Sorted(slices.Values(descendants))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLargeEraseGoesInParts(t *testing.T) {
	r := newRig(t).withDetector().start()
	r.want(r.post(r.admin, made("mem 0000", "x"), made("sum s", "y", "mem 0000")), http.StatusOK, "")
	keys := append(numbered("%04d", 700), numbered("long%03d"+strings.Repeat("k", schemas.MaxKeyBytes-7), 300)...)
	body, err := json.Marshal(Ask{ID: "e1", Op: incident.AskErase, Store: "mem", Keys: keys})
	must(t, err)
	r.want(r.request(r.admin, string(body)), http.StatusOK, `"items":1001`)
	parts, sent := r.asked(), 0
	for i, part := range parts {
		last := i == len(parts)-1
		if sent += len(part.Keys); part.More == last || len(part.Keys) > incident.MaxRecordItems || (len(part.Descendants) > 0) != last {
			t.Errorf("part %d of %d has %d keys, %d descendants and more=%t", i, len(parts), len(part.Keys), len(part.Descendants), part.More)
		}
	}
	if r.want(r.request(r.admin, string(body)), http.StatusOK, `"items":1001`); sent != len(keys) || len(r.asked()) != len(parts) {
		t.Errorf("%d keys went in %d parts, and after a repeat there are %d", sent, len(parts), len(r.asked()))
	}
}

func TestEraseIsRefusedWhileTheLineageIsUnknown(t *testing.T) {
	r := newRig(t)
	r.limits.settleWait = 100 * time.Millisecond
	r.start().want(r.request(r.admin, `{"op":"erase","store":"mem","keys":["a"]}`), http.StatusServiceUnavailable, "the detector is down")
	if len(r.asked()) > 0 {
		t.Error("it was appended")
	}
}
