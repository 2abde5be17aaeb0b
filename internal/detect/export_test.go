package detect

import "testing"

// SetNewestRules makes this another build, for a test that is not parallel.
func SetNewestRules(t *testing.T, version string) {
	was := newestRules
	newestRules = version
	t.Cleanup(func() { newestRules = was })
}
