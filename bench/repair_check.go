package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// awaitIncident returns the one incident, once all the tampered keys are in that state.
func (m *mending) awaitIncident(ctx context.Context, state string) (only incident.Incident, _ error) {
	var wrong error
	err := await(ctx, "every key to be "+state, func() (string, bool) {
		all, err := m.desk.Incidents(ctx)
		if err != nil || len(all) == 0 {
			return fmt.Sprintf("no incident is listed: %v", err), false
		}
		only, wrong = all[0], checkIncidents(all, len(m.keys))
		return fmt.Sprint(only.States), wrong != nil || only.States[state] == len(m.keys)
	})
	return only, errors.Join(err, wrong)
}

// checkIncidents refuses what waiting cannot mend.
func checkIncidents(all []incident.Incident, tampered int) error {
	switch first := all[0]; {
	case len(all) > 1:
		return fmt.Errorf("one statement made %d incidents, such as %v and %v", len(all), first.Kinds, all[1].Kinds)
	case first.Stores[storeName] > tampered:
		return fmt.Errorf("the incident has %d keys, and only %d were tampered with", first.Stores[storeName], tampered)
	case first.States[incident.StateEscalated]+first.States[incident.StateAsking]+first.States[incident.StateCleared] > 0:
		return fmt.Errorf("the reconciler did not repair every key: %v", first.States)
	}
	return nil
}

// compareRows wants every row of the table to be as it was loaded, but for that many.
func (m *mending) compareRows(ctx context.Context, altered int) error {
	loaded := make(map[string]bool, m.Keys)
	for n := range m.Keys {
		loaded[keyName(n)] = true
	}
	var key string
	var body []byte
	differ := 0
	rows, _ := m.db.Query(ctx, "SELECT id, body::text FROM memories") // ForEachRow reports its error.
	read, err := pgx.ForEachRow(rows, []any{&key, &body}, func() error {
		got, err := schemas.HashJSON(body)
		want, _ := schemas.HashJSON(document(key, 1))
		if !loaded[key] || got != want {
			differ++
		}
		return err
	})
	if err == nil && (read.RowsAffected() != int64(m.Keys) || differ != altered) {
		return fmt.Errorf("the table has %d rows, of which %d are not as they were loaded; want %d and %d", read.RowsAffected(), differ, m.Keys, altered)
	}
	return err
}
