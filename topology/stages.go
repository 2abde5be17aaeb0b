package topology

import "slices"

// Stage is a role and the topics that it touches. Its name is also its group's.
type Stage struct {
	Name   string
	Reads  []string
	Writes []string
}

// The stages.
var (
	Ingest = Stage{
		Name:   "ingest",
		Reads:  []string{Agents, Changes, Compactions, Control, Broadcast, Answers, Verdicts, VerdictsInfo, Lineage, Quarantine, Plans, Events, Feeds, Tokens, Seal},
		Writes: []string{Broadcast, Events, Plans, Feeds, Tokens, Seal, DeadLetters},
	}
	Detector = Stage{
		Name:   "detector",
		Reads:  []string{Events},
		Writes: []string{Events, Verdicts, VerdictsInfo, Lineage, Answers, DeadLetters},
	}
	Reconciler = Stage{
		Name:   "reconciler",
		Reads:  []string{Verdicts, Plans, Broadcast, Answers, Seal},
		Writes: []string{Quarantine, Actions, Plans, Broadcast, Events, Seal, DeadLetters},
	}
)

func (s Stage) uses(topic string) bool {
	return slices.Contains(s.Reads, topic) || slices.Contains(s.Writes, topic)
}
