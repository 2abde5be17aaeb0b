package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
)

// stage is what the stories share. Its first error sticks and silences it, so
// that a story reads as a list of steps.
type stage struct {
	ctx    context.Context
	out    io.Writer
	dir    string
	client *client.Client
	// told holds the verdicts already printed.
	told map[string]bool
	err  error
}

func (s *stage) must(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *stage) say(format string, args ...any) {
	if s.err == nil {
		_, s.err = fmt.Fprintf(s.out, format+"\n", args...)
	}
}

func (s *stage) send(events ...*schemas.Event) {
	_, err := s.client.Send(s.ctx, events...)
	s.must(err)
}

// get says what the agent's read of key comes to.
func (s *stage) get(memory *client.Store[string], key string) string {
	value, err := memory.Get(s.ctx, key)
	if _, withheld := errors.AsType[*client.WithheldError](err); withheld {
		return "the read is withheld"
	}
	s.must(err)
	return fmt.Sprintf("the agent is served %q", value)
}

// raised lists the warning and critical verdicts that have not been told yet.
func (s *stage) raised() string {
	var lines []string
	for entry, err := range s.client.Verdicts(s.ctx, client.Query{Severity: "warning,critical"}) {
		v := entry.Verdict
		if s.must(err); err != nil || s.told[v.ID] {
			continue
		}
		s.told[v.ID] = true
		line := v.Kind
		if v.Reason != "" {
			line += " (" + v.Reason + ")"
		}
		lines = append(lines, line+" on "+strings.TrimSuffix(v.Store+"/"+v.Key+v.Segment, "/"))
	}
	if len(lines) == 0 {
		return "nothing raised"
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n               ")
}

// conclude prints the new verdicts, and then what came of them.
func (s *stage) conclude(outcome string) {
	s.say("     memvigil: %s\n               %s", s.raised(), outcome)
}
