package main

import (
	"fmt"
	"io"
	"slices"
)

// maxShown of a check's failures are printed.
const maxShown = 10

// failures are what a check found wrong.
type failures []string

func (f *failures) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

type check struct {
	name string
	run  func(*evidence) failures
}

var checks = []check{
	{"the run did some work", checkWork},
	{"every acknowledged event is on the log", checkReceipts},
	{"every committed change is on the log, with no gap", checkFeed},
	{"the outputs are the replay's, and repeats are identical", checkOutputs},
	{"agents were told the replay's answers", checkTold},
	{"each hold began and ended with its finding", checkHolds},
	{"no listing lost a hold before its cleared", checkLapses},
	{"each ingest lists the replay's open holds", checkListings},
	{"every attack was found, and ended as it should", checkPlants},
	{"no planted content was served", checkServed},
	{"no honest key has a critical finding", checkHonest},
}

// judge prints each check's result, and fails if any does.
func judge(w io.Writer, e *evidence) error {
	failed := 0
	fmt.Fprintln(w)
	for _, c := range checks {
		wrong := c.run(e)
		if len(wrong) == 0 {
			fmt.Fprintln(w, "  ok    ", c.name)
			continue
		}
		failed++
		fmt.Fprintf(w, "  FAILED %s (%d)\n", c.name, len(wrong))
		slices.Sort(wrong)
		for _, line := range wrong[:min(len(wrong), maxShown)] {
			fmt.Fprintln(w, "           ", line)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, len(checks))
	}
	return nil
}

// checkWork keeps an idle run from passing the rest.
func checkWork(e *evidence) (wrong failures) {
	for what, count := range map[string]int{
		"acknowledged event": len(e.receipts), "answer": len(e.told), "commit": len(e.commits), "attack": len(e.plants), "last listing": len(e.final),
	} {
		if count == 0 {
			wrong.add("there was no %s", what)
		}
	}
	return wrong
}
