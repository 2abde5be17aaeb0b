package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/memvigil/memvigil/schemas"
)

// A receipt has this much room, and as much again for each answer.
const maxAnswerBytes = 1 << 20

var errBadReply = errors.New("the reply is not memvigil's")

// Send posts events as one request, and returns once all are durable, with an
// answer for each read, in order. An event without an id is sent with a new
// one, so that Send's own retries change nothing. A refusal is a *RefusedError.
func (c *Client) Send(ctx context.Context, events ...*schemas.Event) (answers []schemas.Answer, err error) {
	b, err := newBatch(events)
	if err != nil || len(events) == 0 {
		return nil, err
	}
	err = c.retrying(ctx, func() error {
		answers, err = c.post(ctx, b)
		return err
	})
	return answers, err
}

type batch struct {
	body    []byte
	events  int
	readIDs []string
}

func newBatch(events []*schemas.Event) (b batch, err error) {
	for _, e := range events {
		if err := b.add(*e); err != nil {
			return b, fmt.Errorf("event %d: %w", b.events+1, err)
		}
	}
	return b, nil
}

func (b *batch) add(e schemas.Event) error {
	if err := e.Validate(); err != nil {
		return err
	}
	if e.ID == "" {
		e.ID = rand.Text()
	}
	line, err := e.MarshalJSON()
	if err != nil {
		return err
	}
	b.body = append(append(b.body, line...), '\n')
	if b.events++; e.Type == schemas.TypeRead {
		b.readIDs = append(b.readIDs, e.ID)
	}
	return nil
}

func (c *Client) post(ctx context.Context, b batch) ([]schemas.Answer, error) {
	r, err := c.request(ctx, http.MethodPost, "v1/events", nil, b.body)
	if err != nil {
		return nil, err
	}
	defer r.close()
	text, err := io.ReadAll(io.LimitReader(r, int64(len(b.readIDs)+1)*maxAnswerBytes))
	if err != nil {
		return nil, fmt.Errorf("reading the reply: %w", err)
	}
	return b.answersIn(text)
}

// answersIn takes no 200 on trust: a proxy or the wrong server may have sent it.
func (b *batch) answersIn(text []byte) ([]schemas.Answer, error) {
	var receipt struct {
		Accepted int              `json:"accepted"`
		Answers  []schemas.Answer `json:"answers"`
	}
	if json.Unmarshal(text, &receipt) != nil || receipt.Accepted != b.events || len(receipt.Answers) != len(b.readIDs) {
		return nil, fmt.Errorf("%w: it does not accept %d events and answer %d reads", errBadReply, b.events, len(b.readIDs))
	}
	for i, answer := range receipt.Answers {
		if answer.Read != b.readIDs[i] {
			return nil, fmt.Errorf("%w: answer %d is for another read", errBadReply, i+1)
		}
	}
	return receipt.Answers, nil
}
