package config

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// fieldsOf maps the settings of a section to their fields.
func fieldsOf(t reflect.Type) map[string][]int {
	fields := map[string][]int{}
	for i := range t.NumField() {
		name, option, _ := strings.Cut(t.Field(i).Tag.Get("yaml"), ",")
		if option != "inline" {
			fields[name] = []int{i}
			continue
		}
		for name, index := range fieldsOf(t.Field(i).Type) {
			fields[name] = append([]int{i}, index...)
		}
	}
	return fields
}

// isSwitch reports whether a section may also be written as true or false.
func isSwitch(t reflect.Type) bool { return t == reflect.TypeFor[*TLS]() }

// setText stores a setting that is written as one piece of text. Secrets are
// strings, which cannot fail, so an error may quote the text.
func setText(v reflect.Value, text string) error {
	switch {
	case isSwitch(v.Type()):
		on, err := parseBool(text)
		if !on {
			v.SetZero()
		} else if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return err
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return setText(v.Elem(), text)
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
		if err != nil {
			return fmt.Errorf("must be a duration with a unit of ms, s, m or h, such as 30s, not %.40q", text)
		}
		v.SetInt(int64(d))
	case v.CanInt():
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("must be a whole number, not %.40q", text)
		}
		v.SetInt(n)
	case v.CanFloat():
		f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil {
			return fmt.Errorf("must be a number, such as 0.1, not %.40q", text)
		}
		v.SetFloat(f)
	case v.Kind() == reflect.Bool:
		b, err := parseBool(text)
		v.SetBool(b)
		return err
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Type() == reflect.TypeFor[[]string]():
		v.Set(reflect.ValueOf(splitList(text)))
	default:
		return errors.New("can only be set in the file")
	}
	return nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	default:
		return false, fmt.Errorf("must be true or false, not %.40q", text)
	}
}

func splitList(text string) []string {
	items := []string{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// printable makes a name fit for a message. In "password:x", typed without its
// space, all of it is the name, so the rest is left out.
func printable(name string) string {
	if at := strings.IndexAny(name, ":="); at >= 0 {
		name = name[:at+1] + "..."
	}
	quoted := fmt.Sprintf("%.80q", name)
	return quoted[1 : len(quoted)-1]
}

// nearest returns the known name that name is probably a slip for, if any.
func nearest(name string, known []string) string {
	best, limit := "", min(2, len(name)/3)
	for _, candidate := range known {
		if len(name) > len(candidate)+limit {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}

// distance is the number of bytes to insert, delete or replace to make b of a.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
