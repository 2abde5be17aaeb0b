package model

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/memvigil/memvigil/schemas"
)

// Outbox collects the outputs of one event and gives each its origin.
type Outbox struct {
	// Now is the clock, or the deadline of the timer that is firing.
	Now Time
	// Rules is the version of the rules in force. A rule that changes must ask it.
	Rules    int
	Messages []schemas.Message
	origin   schemas.Origin
}

// Begin empties the outbox for the event at a partition's offset.
func (o *Outbox) Begin(partition int, offset int64) {
	o.Messages, o.origin = nil, schemas.Origin{Partition: int32(partition), Offset: offset}
}

// Count returns how many outputs the event has had, whether or not Messages still has them.
func (o *Outbox) Count() int { return int(o.origin.Ordinal) }

// Answer adds an answer.
func (o *Outbox) Answer(a *schemas.Answer) {
	a.Origin = o.next()
	o.Messages = append(o.Messages, a)
}

// Entry adds a record of the lineage topic.
func (o *Outbox) Entry(e *schemas.Entry) {
	e.Origin = o.next()
	o.Messages = append(o.Messages, e)
}

// Feedback adds a message for a partition, which may be this one.
func (o *Outbox) Feedback(f *schemas.Feedback) {
	f.At, f.Origin = o.Now, o.next()
	o.Messages = append(o.Messages, f)
}

// verdict adds v, with an id that a recomputation will give it again.
func (o *Outbox) verdict(v *schemas.Verdict) {
	v.At, v.Origin = o.Now, o.next()
	var seed []byte
	for _, n := range []int64{int64(v.Origin.Partition), v.Origin.Offset, int64(v.Origin.Ordinal), int64(v.At)} {
		seed = binary.AppendVarint(seed, n)
	}
	sum := sha256.Sum256(append(seed, v.Kind+"\x00"+v.Store+"\x00"+v.Key...))
	v.ID = hex.EncodeToString(sum[:12])
	o.Messages = append(o.Messages, v)
}

func (o *Outbox) next() schemas.Origin {
	origin := o.origin
	o.origin.Ordinal++
	return origin
}
