package main

import (
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/incident"
)

func TestARepairFailsTheRunUnlessItIsOneIncidentOfTheTamperedKeys(t *testing.T) {
	of := func(keys int, state string) incident.Incident {
		return incident.Incident{Stores: map[string]int{storeName: keys}, States: map[string]int{state: keys}}
	}
	if err := checkIncidents([]incident.Incident{of(3, incident.StateRepaired)}, 3); err != nil {
		t.Error(err)
	}
	for want, all := range map[string][]incident.Incident{
		"2 incidents":    {of(1, incident.StatePlanned), of(2, incident.StatePlanned)},
		"has 4 keys":     {of(4, incident.StatePlanned)},
		"did not repair": {of(3, incident.StateEscalated)},
	} {
		if err := checkIncidents(all, 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
