package ingest

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

// The feed is told of none of these rows, so only the sweep at the end of a scan finds that they are missing.
func TestAcceptOfARestoreCoversAllThatItsScanFinds(t *testing.T) {
	const lost = 1500
	r := newTableRig(t, nil)
	r.withDetector().withReconciler().start()
	accept := fmt.Sprintf(`{"op":"accept","store":"mem","restored_to":%q}`, time.Now().Format(time.RFC3339Nano))
	r.want(r.request(r.admin, accept), http.StatusConflict, "no open finding")

	writes := []string{`{"type":"store","store":"mem","read_lag":"0s"}`}
	for _, key := range numbered("mem k%d", lost) {
		writes = append(writes, made(key, "text"))
	}
	r.want(r.post(r.admin, writes...), http.StatusOK, "")
	r.want(r.request(r.admin, accept), http.StatusOK, `"op":"accept"`)
	r.stop()

	// No finding may have been filed after the request.
	filed := 0
	for _, record := range r.planned() {
		if record.Request != nil {
			break
		}
		filed += len(record.Filings)
	}
	if filed != lost {
		t.Errorf("%d findings were filed before the request, want %d", filed, lost)
	}
}
