package sim

import "testing"

// kept are seeds that once failed. A change to the simulator gives a seed another
// history, so each fault of the rules also has a story in internal/detect/testdata.
var kept = map[uint64]string{
	19920: "a note waits for a parent that only a person can repair",
	31364: "a note waits for a parent that only a person can repair",
	49778: "a note waits for a parent that only a person can repair",
	65916: "the mirror waits for a parent that only a person can repair",
	89530: "the mirror waits for a parent that only a person can repair",
	88605: "a replay has the content of a write whose abort is late",
	92911: "the mirror copies planted content that is overwritten while it waits",
	41415: "a change is overtaken by a nameless write's intent",
	21838: "a change that has waited does not undo a later sweep",
	30706: "a change that has waited does not undo a later sweep",
	55260: "a change that has waited does not undo a later sweep",
	41862: "a write that retracts a finding lands after the repair of it",
	49635: "the mirror copies planted content that is overwritten while it waits",
	54565: "the mirror copies planted content that is overwritten while it waits",
}

func TestKeptSeeds(t *testing.T) {
	for seed, name := range kept {
		t.Run(name, func(t *testing.T) { report(t, seed, play(t, seed, sabotage{})) })
	}
}
