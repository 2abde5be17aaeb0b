package ingest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/inbound"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// These headers are percent-encoded, and go into the record of what a request changes.
const (
	// UserHeader is the person that the caller says it acts for.
	UserHeader = "Memvigil-User"
	// NoteHeader is that person's own words, such as a ticket.
	NoteHeader = "Memvigil-Note"

	maxUserBytes = 128
	maxNoteBytes = 1000

	claims = " (claims to be "
)

// actor is who asked for something, and why.
type actor struct{ credential, name, note string }

type actorKey struct{}

// withActor begins the name with the credential's, which the caller cannot choose.
func withActor(ctx context.Context, credential string, header http.Header) (context.Context, *refusal) {
	user, refused := headerText(header, UserHeader, maxUserBytes)
	if refused != nil {
		return nil, refused
	}
	who := actor{credential: credential, name: credential}
	if user != "" {
		who.name += claims + strconv.Quote(user) + ")"
	}
	who.note, refused = headerText(header, NoteHeader, maxNoteBytes)
	return context.WithValue(ctx, actorKey{}, who), refused
}

func headerText(header http.Header, name string, limit int) (string, *refusal) {
	text, err := url.PathUnescape(header.Get(name))
	if err != nil || !utf8.ValidString(text) || len(text) > limit {
		return "", refuseField(http.StatusBadRequest, name, fmt.Sprintf("must be at most %d bytes of UTF-8, percent-encoded", limit))
	}
	return text, nil
}

// sign says who made a request. What did not come by HTTP came by a topic.
func sign(ctx context.Context, request *incident.Request) *incident.Request {
	who, ok := ctx.Value(actorKey{}).(actor)
	if !ok {
		who.name = "inbound topic"
	}
	request.Actor, request.Note = who.name, who.note
	return request
}

// madeBy reports whether a request was made with the caller's credential.
func madeBy(ctx context.Context, p *incident.Progress) bool {
	who, _ := ctx.Value(actorKey{}).(actor)
	return p.Actor == who.credential || strings.HasPrefix(p.Actor, who.credential+claims)
}

// notingSink counts events against their sender's rate, and records who sent each
// resolve. The note goes first, so that no crash leaves an acceptance that nobody is named for.
type notingSink struct {
	topology topology.Topology
	next     inbound.Sink
}

func (s notingSink) Append(ctx context.Context, events ...*schemas.Event) error {
	charge(ctx, len(events))
	var notes []incident.Record
	for _, e := range events {
		if e.Type != schemas.TypeResolve {
			continue
		}
		if e.ID == "" {
			e.ID = rand.Text()
		}
		// An event's id is unique only for its key.
		id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", e.Store, e.Key, e.ID))
		note := &incident.Request{ID: fmt.Sprintf("accept-%x", id[:12]), Op: incident.NoteAccept, Store: e.Store, Key: e.Key}
		notes = append(notes, incident.Record{Request: sign(ctx, note)})
	}
	if len(notes) > 0 {
		if err := incident.Append(ctx, s.topology, notes...); err != nil {
			return err
		}
	}
	return s.next.Append(ctx, events...)
}
