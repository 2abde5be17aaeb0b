package ingest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/internal/story"
	"github.com/memvigil/memvigil/topology"
)

var (
	errNoMember = errors.New("none is running")
	errUnprobed = errors.New("it has not been probed yet")
)

// pulse is the last probe of one role's group, so that status never waits for the log.
type pulse struct {
	topology    topology.Topology
	name, topic string
	last        atomic.Pointer[story.Stage]
	// goals has, for each partition, an end that the group has yet to reach, and since when.
	goals []progress
}

func newPulse(t topology.Topology, stage topology.Stage, topic string) *pulse {
	p := &pulse{topology: t, name: stage.Name, topic: t.Name(topic), goals: make([]progress, t.Partitions)}
	p.last.Store(&story.Stage{Name: stage.Name, Unsure: errUnprobed})
	return p
}

func (p *pulse) watch(ctx context.Context, limits limits) error {
	for wait := barrierPoll; ; wait = min(2*wait, limits.detectorProbe) { // The roles start together.
		stage := p.probe(ctx)
		stage.Late = stage.Waited > limits.detectorLag
		if p.last.Store(&stage); pause.For(ctx, wait) != nil {
			return nil
		}
	}
}

func (p *pulse) probe(ctx context.Context) story.Stage {
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	stage, group := story.Stage{Name: p.name}, p.topology.Name(p.name)
	// With nothing to read, a dead role shows only by having left its group.
	members, err := p.topology.Log.Members(ctx, group)
	if err == nil && len(members) == 0 {
		stage.Fault = errNoMember
	}
	for i := 0; i < len(p.goals) && err == nil; i++ {
		err = p.look(ctx, group, i, &stage)
	}
	stage.Unsure = err
	return stage
}

func (p *pulse) look(ctx context.Context, group string, partition int, stage *story.Stage) error {
	goal := &p.goals[partition]
	start, end, err := p.topology.Log.Bounds(ctx, p.topic, partition)
	if err != nil || end == goal.next {
		return err
	}
	next, err := p.topology.Log.Committed(ctx, group, p.topic, partition)
	if err != nil {
		return err
	}
	if goal.next = max(next, start); goal.next >= goal.end {
		goal.end, goal.since = end, time.Now()
	} else {
		stage.Waited = max(stage.Waited, time.Since(goal.since))
	}
	stage.Records += max(end-goal.next, 0)
	return nil
}

// pipeline asks nothing of the log.
func (r *Role) pipeline() []story.Part {
	detector, lag := *r.detectorPulse.last.Load(), r.view.Lag()
	if waited, behind := r.detector.behind(); behind {
		detector.Waited, detector.Late = waited, true
	}
	log := story.Stage{Name: story.PartLog, Fault: r.log.err()}
	if errors.Is(log.Fault, errStarting) {
		log.Fault, log.Unsure = nil, errUnprobed
	}
	view := story.Stage{Name: story.PartView, Unsure: lag.Fault, Records: lag.Records, Waited: lag.For, Late: lag.For > r.limits.detectorLag}
	stages := []story.Stage{log, detector, *r.reconcilerPulse.last.Load(), view}
	parts := make([]story.Part, len(stages))
	for i, stage := range stages {
		if i > 0 && log.Fault != nil {
			stage = story.Stage{Name: stage.Name, Unsure: errors.New("the log is down")}
		}
		parts[i] = stage.Part()
	}
	return parts
}
