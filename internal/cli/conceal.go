package cli

import (
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/memvigil/memvigil/internal/ingest/access"
)

// minConcealed keeps a short mistake, which can be no token, from blanking parts of words.
const minConcealed = 16

var madeSecret = regexp.MustCompile(access.SecretPrefix + `[A-Z2-7]{16,}`)

// conceal takes tokens out of an error, which may quote one that was put in the wrong place.
func conceal(err error, args []string) error {
	tokens := []string{os.Getenv("MEMVIGIL_TOKEN")}
	for i, arg := range args {
		if value, ok := strings.CutPrefix(arg, "--token="); ok {
			tokens = append(tokens, value)
		} else if arg == "--token" && i+1 < len(args) {
			tokens = append(tokens, args[i+1])
		}
	}
	text := madeSecret.ReplaceAllString(err.Error(), "[token]")
	for _, token := range tokens {
		if token = strings.TrimSpace(token); len(token) >= minConcealed {
			text = strings.ReplaceAll(text, token, "[token]")
		}
	}
	return errors.New(text)
}
