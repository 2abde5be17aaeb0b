package sim

import "testing"

// kept are seeds that once failed. A change to the simulator gives a seed another
// history, so each fault of the rules also has a story in internal/detect/testdata.
var kept = map[uint64]string{
	19920: "a note waits for a parent that only a person can repair",
	21838: "a change that has waited does not undo a later sweep",
}

func TestKeptSeeds(t *testing.T) {
	for seed, name := range kept {
		t.Run(name, func(t *testing.T) { report(t, seed, play(t, seed, sabotage{})) })
	}
}
