package detect_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
)

// A story is lines of `[+DURATION] TYPE field=value... [=> outputs]`, 10 ms
// apart unless a line says otherwise. Every output of a line must be listed, as
// an answer, `kind/reason` or `cleared/kind`, with `@store:key` unless it is of
// the line's own key or of mem:k. A time is relative to the clock, as in at=-5s.
// The line `write ...` stands for an intent, its ack and its change, `repair ...`
// for an intent of the reconciler, and `inspect ...` for its read, whose standing
// must have each `+fact` and no `-fact` of those that facts lists.
// `findings=open` names the key's findings as of the last inspection.
func TestStories(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatal("no stories", err)
	}
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, story := range archive.Files {
			t.Run(story.Name, func(t *testing.T) {
				tell(t, string(story.Data), 1)
				tell(t, string(story.Data), 3)
			})
		}
	}
}

func tell(t *testing.T, story string, partitions int) {
	var outputs []schemas.Message
	pipeline, err := replay.Open(t.TempDir(), partitions, func(m schemas.Message) error {
		outputs = append(outputs, m)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	defer pipeline.Close()
	clock, standing := start, model.Standing{}
	for n, line := range strings.Split(strings.TrimSpace(story), "\n") {
		text, expected, _ := strings.Cut(line, "=>")
		words := strings.Fields(text)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		pause, err := time.ParseDuration(words[0])
		if err != nil {
			pause = 10 * time.Millisecond
		} else {
			words = words[1:]
		}
		clock, outputs = clock.Add(pause), nil
		events := parseLine(t, words, clock, n)
		if slices.Equal(events[0].Findings, []string{"open"}) {
			events[0].Findings = findingsOf(standing)
		}
		err = pipeline.Advance(clock)
		for _, e := range events {
			if err == nil {
				err = pipeline.Append(e)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, output := range outputs {
			got = append(got, describe(output, events[0]))
			if a, ok := output.(*schemas.Answer); ok && events[0].Inspect {
				standing = standingOf(t, a)
				got = append(got, checkFacts(standing, expected)...)
			}
		}
		if want := strings.Fields(expected); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("on %d partitions, line %d: %s\ngot => %s", partitions, n+1, line, strings.Join(got, " "))
		}
	}
}

func parseLine(t *testing.T, words []string, clock schemas.Time, n int) (events []*schemas.Event) {
	if words[0] == "write" {
		id := fmt.Sprint("write_id=line", n)
		var place, content []string
		for _, word := range words[1:] {
			switch name, _, _ := strings.Cut(word, "="); name {
			case "store", "key":
				place = append(place, word)
			case "value":
				content = append(content, word)
			case "op":
				content = append(content, "op=delete")
			}
		}
		return slices.Concat(
			parseLine(t, slices.Concat([]string{"intent", id}, words[1:]), clock, n),
			parseLine(t, slices.Concat([]string{"ack", id}, place), clock, n),
			parseLine(t, slices.Concat([]string{"change"}, place, content), clock, n))
	}
	switch words[0] {
	case "repair":
		words = append([]string{"intent", "writer=reconciler"}, words[1:]...)
	case "inspect":
		words = append([]string{"read", "inspect=true"}, words[1:]...)
	}
	fields := map[string]any{"type": words[0], "store": "mem"}
	if schemas.Type(words[0]).Keyed() {
		fields["key"] = "k"
	}
	if words[0] == "intent" || words[0] == "lease" {
		fields["writer"] = "agent"
	}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		offset, err := time.ParseDuration(value)
		switch {
		case err == nil && strings.ContainsAny(value[:1], "+-"):
			fields[name] = clock.Add(offset)
		case name == "from":
			fields["derived_from"] = parents(value)
		default:
			fields[name] = literal(value)
		}
	}
	e, err := schemas.ParseEvent([]byte(asJSON(fields)))
	if err != nil {
		t.Fatalf("line %d: %v", n+1, err)
	}
	return []*schemas.Event{e}
}

func literal(text string) any {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return text
}

// parents reads `store:key[:value],...`.
func parents(list string) (all []map[string]any) {
	for parent := range strings.SplitSeq(list, ",") {
		fields := map[string]any{}
		for i, part := range strings.Split(parent, ":") {
			fields[[]string{"store", "key", "value"}[i]] = literal(part)
		}
		all = append(all, fields)
	}
	return all
}

func describe(output schemas.Message, cause *schemas.Event) string {
	v, ok := output.(*schemas.Verdict)
	if !ok {
		a := output.(*schemas.Answer)
		return strings.TrimSuffix(a.Answer+"/"+a.WouldBe, "/")
	}
	text := v.Kind
	if v.Evidence.Fields()[model.WouldWithhold] == true && !v.Withhold {
		text = "spared:" + text
	}
	if v.Clears != "" {
		text += "/" + v.Clears
	} else if v.Reason != "" {
		text += "/" + v.Reason
	}
	own := v.Store == cause.Store && v.Key == cause.Key
	if usual := !cause.Type.Keyed() && v.Store == "mem" && (v.Key == "k" || v.Key == ""); !own && !usual {
		text += "@" + v.Store + ":" + v.Key + v.Segment
	}
	return text
}
