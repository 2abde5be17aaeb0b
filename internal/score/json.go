package score

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// readJSON takes objects one after another, or in one array.
func (t *table) readJSON(text string) error {
	d, line, counted := json.NewDecoder(strings.NewReader(text)), 1, 0
	array := strings.HasPrefix(strings.TrimSpace(text), "[")
	if array {
		_, _ = d.Token() // It is the bracket.
	}
	for {
		start := len(text) - len(strings.TrimLeft(text[d.InputOffset():], " \t\n,"))
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		if rest := strings.TrimSpace(text[start:]); (array && rest == "]") || (!array && rest == "") {
			return nil
		}
		var object map[string]json.RawMessage
		if err := d.Decode(&object); err != nil {
			return jsonFault(text, start, line)
		}
		if err := t.addObject(object, line); err != nil {
			return err
		}
	}
}

// jsonFault reads the value at start again by itself, to learn exactly where it goes wrong.
func jsonFault(text string, start, line int) error {
	at, what := start, "each incident must be one whole JSON object"
	if bad, ok := errors.AsType[*json.SyntaxError](json.NewDecoder(strings.NewReader(text[start:])).Decode(new(any))); ok {
		at, what = start+int(bad.Offset)-1, bad.Error()
	}
	column := utf8.RuneCountInString(text[strings.LastIndex(text[:at], "\n")+1:at]) + 1
	return fmt.Errorf("line %d, column %d: %s", line+strings.Count(text[start:at], "\n"), column, what)
}

func (t *table) addObject(object map[string]json.RawMessage, line int) error {
	names := slices.Sorted(maps.Keys(object))
	l, err := layoutOf(names)
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	t.ignore(names, l)
	next := row{line: line}
	for col, i := range l {
		if i < 0 {
			continue
		}
		// A number keeps its digits as they were written.
		value := object[names[i]]
		c := cell{text: string(value), where: fmt.Sprintf("field %.40q", names[i])}
		switch value[0] {
		case '"':
			c.exact = json.Unmarshal(value, &c.text) == nil
		case 'n':
			c.text = ""
		case '{', '[', 't', 'f':
			return fmt.Errorf("line %d, %s must be a string or a number", line, c.where)
		}
		next.cells[col] = c
	}
	return t.add(next)
}
