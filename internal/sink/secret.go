package sink

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/memvigil/memvigil/internal/config"
)

// secret is a setting that comes from the environment or from a file. The file
// is read at each use, so that it can be replaced. No error quotes it.
type secret struct{ path, value, file string }

func (s *secret) name() string {
	if s.file != "" {
		return s.path + "_file"
	}
	return s.path
}

func (s *secret) text() (string, error) {
	switch {
	case strings.Contains(s.file, "://") || strings.Contains(s.file, "https:/") || strings.Contains(s.file, "whsec_"):
		return "", fmt.Errorf("%s must name a file, and seems to hold the secret itself", s.name())
	case s.file != "":
		text, err := config.ReadText(s.name(), s.file)
		return string(text), err
	case s.value == "":
		return "", fmt.Errorf("%s is missing; set %s, or name a file in %[1]s_file", s.path, config.EnvName(s.path))
	default:
		return s.value, nil
	}
}

func (s *secret) line() (string, error) {
	text, err := s.text()
	if err != nil {
		return "", err
	}
	if text = strings.TrimSpace(text); text == "" || strings.ContainsFunc(text, unicode.IsControl) {
		return "", fmt.Errorf("%s must hold one line of text", s.name())
	}
	return text, nil
}

// url is as config.SinkURL has it.
func (s *secret) url(confidential bool) (string, error) {
	address, err := s.line()
	if err != nil {
		return "", err
	}
	if err := config.SinkURL(address, confidential); err != nil {
		return "", fmt.Errorf("%s %w", s.name(), err)
	}
	return address, nil
}
