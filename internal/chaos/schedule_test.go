package main

import (
	"maps"
	"reflect"
	"testing"

	"github.com/alecthomas/kong"
)

func parse(args ...string) (f flags, err error) {
	_, err = kong.Must(&f).Parse(args)
	return f, err
}

func scheduleOf(t *testing.T, args ...string) []fault {
	f, err := parse(args...)
	if err != nil {
		t.Fatal(err)
	}
	return schedule(f)
}

func kinds(faults []fault) tally {
	for _, f := range faults {
		faults = append(faults, f.meanwhile...)
	}
	return count(faults, func(f fault) string { return f.kind })
}

func TestTheScheduleHasEveryFaultThatIsAskedFor(t *testing.T) {
	whole := tally{faultKill: 100, faultDeath: 4, faultPause: 6, faultWipe: 6, faultDisk: 3, faultBroker: 3}
	if got := kinds(scheduleOf(t)); !maps.Equal(got, whole) {
		t.Errorf("got %v", got)
	}
	if got := kinds(scheduleOf(t, "--kills=5", "--faults=broker")); !maps.Equal(got, tally{faultKill: 5, faultBroker: 3}) {
		t.Errorf("got %v", got)
	}
}

func TestTheSeedDecidesTheSchedule(t *testing.T) {
	first := scheduleOf(t, "--seed=7")
	if !reflect.DeepEqual(first, scheduleOf(t, "--seed=7")) || reflect.DeepEqual(first, scheduleOf(t, "--seed=8")) {
		t.Error("it does not")
	}
}

func TestSizesThatCannotWorkAreRefused(t *testing.T) {
	for _, arg := range []string{"--kills=-1", "--rate=0", "--gap=0s", "--partitions=1", "--faults=flood"} {
		if _, err := parse(arg); err == nil {
			t.Errorf("%s is taken", arg)
		}
	}
}
