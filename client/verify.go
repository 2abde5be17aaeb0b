package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// observation is what one read of the backend showed, and the server's answer.
type observation[V any] struct {
	value  V
	read   schemas.Event
	answer schemas.Answer
}

func (s *Store[V]) observe(ctx context.Context, read schemas.Event) (o observation[V], err error) {
	o.read = read
	o.read.At = schemas.TimeOf(time.Now())
	o.value, o.read.Version, err = s.backend.Get(ctx, read.Key)
	if errors.Is(err, ErrNotFound) {
		o.read.Absent, o.read.Version = true, nil
		return o, nil
	}
	if err != nil {
		return o, err
	}
	o.read.Hash, err = Hash(o.value)
	return o, because(ErrUnverified, err)
}

// verify reads until the answer is serve or withhold, or enough says so.
func (s *Store[V]) verify(ctx context.Context, read schemas.Event, enough func(observation[V]) bool) (observation[V], error) {
	pauses := newPauses(5*time.Millisecond, 500*time.Millisecond)
	deadline := time.Now().Add(s.rereadFor)
	for {
		o, err := s.observe(ctx, read)
		if err != nil {
			return o, err
		}
		if o.answer, err = s.client.ask(ctx, &o.read); err != nil || o.answer.Answer != schemas.Retry || enough(o) {
			return o, because(ErrUnverified, err)
		}
		if time.Now().After(deadline) {
			return o, fmt.Errorf("%w: after %s of reads the server still asks for another", ErrUnverified, s.rereadFor)
		}
		if err := sleep(ctx, pauses.NextBackOff()); err != nil {
			return o, because(ErrUnverified, err)
		}
	}
}

func (c *Client) ask(ctx context.Context, read *schemas.Event) (schemas.Answer, error) {
	answers, err := c.Send(ctx, read)
	if err != nil {
		return schemas.Answer{}, err
	}
	switch answers[0].Answer {
	case schemas.Serve, schemas.Retry, schemas.Withhold:
		return answers[0], nil
	}
	return schemas.Answer{}, errors.New("the server gave an answer that this client does not know")
}

// because makes an error that is both an outcome and its cause, if there is one.
func because(outcome, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", outcome, cause)
}
