package incident

import "time"

// Withholding comes before filing. So past floodFindings of one burst, a book
// rests floodRest times as long as it works, and leaves the cores to the
// detector. It goes back to full speed after floodLimit, by when most floods have been held.
const (
	floodFindings = 20_000
	floodRest     = 9
	floodLimit    = time.Minute
	burstPause    = 5 * time.Second
)

// burst is a run of batches that file findings.
type burst struct {
	findings    int
	began, last time.Time
}

func (b burst) after(filed int) burst {
	now := time.Now()
	if filed == 0 {
		return b
	}
	if now.Sub(b.last) > burstPause {
		b = burst{began: now}
	}
	b.findings, b.last = b.findings+filed, now
	return b
}

func (b burst) floods() bool { return b.findings > floodFindings && time.Since(b.began) < floodLimit }
