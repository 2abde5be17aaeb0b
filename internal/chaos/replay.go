package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/memvigil/memvigil/internal/detect"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
)

// commitEvery is how many events share one commit of the replay's state.
const commitEvery = 4096

// replay judges each recorded partition from fresh state in dir, with nothing going wrong.
func replay(dir string, events [][]record) (outputs [][]schemas.Message, err error) {
	defer os.RemoveAll(dir)
	outputs = make([][]schemas.Message, len(events))
	for p, records := range events {
		id := state.Identity{Log: "replay", Partition: p, Partitions: len(events)}
		if outputs[p], err = replayPartition(filepath.Join(dir, strconv.Itoa(p)), id, records); err != nil {
			return nil, fmt.Errorf("replay partition %d: %w", p, err)
		}
	}
	return outputs, nil
}

func replayPartition(dir string, id state.Identity, records []record) (outputs []schemas.Message, err error) {
	store, err := state.Open(dir, id)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, store.Err(), store.Close()) }()
	rules, err := detect.Open(store, id.Partition, id.Partitions)
	if err != nil {
		return nil, err
	}
	for n, r := range records {
		// The rules get a copy of their own, as in a detector.
		input, err := schemas.Decode(r.value)
		if err != nil {
			return nil, err
		}
		out, err := rules.Apply(input, r.offset)
		if outputs = append(outputs, out...); err == nil && n%commitEvery == commitEvery-1 {
			err = errors.Join(rules.Flush(), store.Commit(r.offset+1))
		}
		if err != nil {
			return nil, err
		}
	}
	return outputs, nil
}
