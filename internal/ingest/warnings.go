package ingest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/view"
)

const (
	// warningHeader gives, as "CODE: TEXT" in ASCII, a reason why a listing may say too little.
	warningHeader = "Memvigil-Warning"
	// maxBlindStores limits the stores that a reply's headers name as blind.
	maxBlindStores = 16
)

// detectorWarning returns "" while the detector keeps up.
func (r *Role) detectorWarning() string {
	waited, behind := r.detector.behind()
	if !behind {
		return ""
	}
	return fmt.Sprintf("detector_behind: the detector is down or behind, so the events of the last %s may not be reflected", waited.Round(time.Second))
}

// warnOfDetector reports whether it added the header.
func (r *Role) warnOfDetector(ctx context.Context, header http.Header) bool {
	select {
	case <-r.detector.probed:
	case <-ctx.Done():
	}
	warning := r.detectorWarning()
	if warning != "" {
		header.Add(warningHeader, warning)
	}
	return warning != ""
}

func (r *Role) warnOfBlindness(header http.Header, filter view.Filter) error {
	stores, err := r.view.Blind(filter, maxBlindStores+1)
	for i, s := range stores {
		warning := fmt.Sprintf("blind: store %+.64q is not fully watched (%s), so it may hold more than is listed", s.Store, strings.Join(s.Reasons, ", "))
		if i == maxBlindStores {
			warning = "blind: more stores are not fully watched; list the verdicts of kind blind"
		}
		header.Add(warningHeader, warning)
	}
	return err
}
