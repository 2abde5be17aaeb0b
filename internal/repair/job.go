package repair

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// An item is tried again after 1 s, 2 s, 4 s and so on up to maxPause, and
	// escalated after maxTries, which is about ten minutes.
	maxPause = time.Minute
	maxTries = 15
	// orderTries is how long the feed is given to say which of two overlapping writes was last.
	orderTries = 3
	// segmentWait is how often a key looks again at a skewed segment that will not wake it.
	segmentWait = 5 * time.Second
	// maxActs limits the repairs of one finding that the detector does not clear.
	maxActs        = 3
	maxReasonBytes = 1000
)

// job is one item on its way through a batch. It ends with a step, by way of a deed or not.
type job struct {
	*incident.Item
	sight
	// asked means that a person has approved it, or would in a preview.
	asked bool
	// moving means that it may only be set aside.
	moving bool
	deed   *deed
	step   *incident.Step
	// stale and unpurged are what its change left undone.
	stale    bool
	unpurged error
}

// deed is a change that has been decided.
type deed struct {
	incident.Change
	// intent ledgers it, unless its Op is empty.
	intent schemas.Event
	change connector.Change
	does   action
	reason string
	// purge takes the key out of the vault and the side table, and keeps no evidence.
	purge bool
}

func (j *job) undecided() bool { return j.step == nil && j.deed == nil }

func (j *job) end(op, outcome, reason string) *incident.Step {
	if len(reason) > maxReasonBytes {
		reason = reason[:maxReasonBytes] + "…"
	}
	j.step = &incident.Step{
		Incident: j.Incident, Target: j.Target, Turn: j.Work.Turn, Op: op, Outcome: outcome, Reason: strings.ToValidUTF8(reason, ""),
	}
	if j.Order != nil {
		j.step.Request, j.step.Actor = j.Order.Request, j.Order.Actor
	}
	if c := j.Work.Begun; c != nil {
		j.step.Change, j.step.Request, j.step.Actor = c, c.Request, c.Actor
	}
	return j.step
}

// op is what the item is being worked on for.
func (j *job) op() string {
	switch {
	case j.deed != nil:
		return j.deed.Op
	case j.Asks(incident.AskUndo):
		return incident.OpUndo
	case j.Asks(incident.AskAccept):
		return incident.OpAccept
	case j.moving:
		return incident.OpSetAside
	default:
		return j.Plan
	}
}

func (j *job) skip(reason string)     { j.end(j.op(), incident.Skipped, reason) }
func (j *job) refuse(reason string)   { j.end(j.op(), incident.Refused, reason) }
func (j *job) escalate(reason string) { j.end(j.op(), incident.Escalated, reason) }

// shelve leaves it planned.
func (j *job) shelve() { j.end(j.Plan, incident.Deferred, "") }

func (j *job) wait(reason string, d time.Duration) *incident.Step {
	step := j.end(j.op(), incident.Deferred, reason)
	step.Retry = now().Add(d)
	return step
}

func (j *job) waitFor(parent incident.Target) {
	j.wait(fmt.Sprintf("after its parent %q of %q", parent.Key, parent.Store), time.Second).Parent = &parent
}

// retry waits longer each time, and at last gives up.
func (j *job) retry(reason string) {
	if j.Work.Tries >= maxTries {
		j.escalate(fmt.Sprintf("given up after %d tries: %s", maxTries, reason))
		return
	}
	j.wait(reason, min(time.Second<<j.Work.Tries, maxPause)).Failed = true
}

func (j *job) fail(err error) {
	if hopeless(err) {
		j.escalate(err.Error())
	} else {
		j.retry(err.Error())
	}
}

// approved reports whether a person has asked for the item, and if not, asks for one.
func (j *job) approved(op, why string) bool {
	if !j.asked {
		j.end(op, incident.Asked, why)
	}
	return j.asked
}

func (j *job) owns(f model.OpenFinding) bool {
	return j.Has(func(own incident.Finding) bool { return own.ID == f.ID })
}

// stands reports whether the detector still has one of the item's findings open.
func (j *job) stands(s *model.Standing) bool { return slices.ContainsFunc(s.Findings, j.owns) }

func (j *job) hasKind(kind model.Kind) bool {
	return j.Has(func(f incident.Finding) bool { return f.Kind == kind.Name })
}

// plan decides on a change from what the store was seen to hold.
func (j *job) plan(op string, does action, reason string) *deed {
	j.deed = &deed{
		Change: incident.Change{Op: op, Before: j.held.Hash, Stray: j.strays()},
		change: connector.Change{Key: j.Key, If: j.plain, IfVersion: j.held.Version},
		does:   does, reason: reason,
	}
	if !j.deed.Stray {
		j.deed.Claim = j.standing.Claim
	}
	return j.deed
}

// planRemoval only ledgers the absence if the key is absent already.
func (j *job) planRemoval(op, reason string) *deed {
	d := j.plan(op, remove, reason)
	if d.intent.Op = schemas.OpForget; j.held.Hash.IsZero() {
		d.does, d.Final = ledgerOnly, "it changed nothing in the store"
	}
	return d
}

func (j *job) planWrite(op string, v value, reason string) *deed {
	d := j.plan(op, write, reason)
	d.After, d.change.Value, d.change.Rest = v.Hash, v.Value, v.Rest
	d.intent.Op, d.intent.Hash = schemas.OpWrite, v.Hash
	return d
}

// stall is retry for an outage of the pipeline, which is nothing against the item.
func (j *job) stall(err error) {
	j.wait(err.Error(), time.Second).Unknown = j.Work.Begun != nil && j.deed == nil
}
