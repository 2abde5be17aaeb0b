package input

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/memvigil/memvigil/schemas"
)

// Keys reads up to limit keys, one to a line, and skips blank lines. It refuses
// a line that may not mean the key that it spells: to erase the wrong key would
// look like success.
func Keys(r io.Reader, limit int) (keys []string, err error) {
	lines, number := bufio.NewScanner(&source{raw: r}), 0
	lines.Buffer(nil, 2*schemas.MaxKeyBytes)
	for lines.Scan() {
		number++
		line := strings.TrimPrefix(lines.Text(), bom)
		if strings.TrimSpace(line) == "" {
			continue
		}
		key, err := parseKey(line)
		if err == nil && len(keys) == limit {
			err = fmt.Errorf("there are more than %d keys", limit)
		}
		if err != nil {
			return nil, &LineError{number, err}
		}
		keys = append(keys, key)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, &LineError{number + 1, errLongKey}
	}
	return keys, lines.Err()
}

var errLongKey = fmt.Errorf("the key is over the limit of %d bytes", schemas.MaxKeyBytes)

func parseKey(line string) (key string, err error) {
	switch key = line; {
	case !utf8.ValidString(line):
		return "", errors.New("it is not UTF-8; save the file as UTF-8 or UTF-16")
	case line[0] == '"':
		if json.Unmarshal([]byte(line), &key) != nil || key == "" {
			return "", errors.New("a line that begins with a quote must be one JSON string, and not an empty one")
		}
	case strings.TrimSpace(line) != line, strings.ContainsFunc(line, unicode.IsControl):
		return "", errors.New(`the key has a space at one end, or a tab or other control character; remove it, or write the key as a JSON string, such as "a\tb "`)
	}
	if len(key) > schemas.MaxKeyBytes {
		return "", errLongKey
	}
	return key, nil
}
