package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// script is a page's commands, with what the page takes for granted.
type script struct {
	setUp    string
	files    []txtar.File
	commands []*command
}

func loadScript(p *page) (*script, error) {
	archive, err := txtar.ParseFile(filepath.Join("testdata", p.name()+".txtar"))
	if errors.Is(err, fs.ErrNotExist) {
		archive, err = &txtar.Archive{Comment: []byte("site\n")}, nil
	}
	if err != nil {
		return nil, err
	}
	return newScript(p, archive)
}

func newScript(p *page, archive *txtar.Archive) (*script, error) {
	commands, err := p.commands()
	if err != nil {
		return nil, err
	}
	s := &script{setUp: string(archive.Comment), commands: commands}
	for _, section := range archive.Files {
		kind, text, isHook := strings.Cut(section.Name, " ")
		if !isHook {
			s.files = append(s.files, section)
			continue
		}
		status := 0
		if kind == "exits" {
			var number string
			number, text, _ = strings.Cut(text, " ")
			status = must(strconv.Atoi(number))
		}
		i := slices.IndexFunc(commands, func(c *command) bool {
			return kind == "under" && c.anchor == text || kind != "under" && strings.Contains(c.text, text)
		})
		if i < 0 {
			return nil, fmt.Errorf("testdata/%s.txtar: no further command of the page fits %q", p.name(), section.Name)
		}
		c := commands[i]
		switch kind {
		case "under", "before":
			c.before += string(section.Data)
			commands = commands[i:]
		case "after", "exits":
			c.after, c.status = string(section.Data), status
			commands = commands[i+1:]
		default:
			return nil, fmt.Errorf("testdata/%s.txtar: %q is no hook", p.name(), kind)
		}
	}
	return s, nil
}

// text is the whole script. It uses the functions of testdata/run.sh.
func (s *script) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\n", s.setUp)
	for _, c := range s.commands {
		fmt.Fprintf(&out, "_at %d\n%s\n", c.line, c.before)
		switch {
		case whyUnrun(c) != nil:
		case c.lasts:
			out.WriteString(c.inBackground())
		default:
			fmt.Fprintf(&out, "set +e\n{ %s\n} >>\"$OUT\" 2>&1\n_exited $? %d\n", c.text, c.status)
		}
		fmt.Fprintf(&out, "%s\n", c.after)
	}
	return out.String() + "_finish\n"
}

// inBackground starts a command that lasts, and waits until it serves, if it does.
func (c *command) inBackground() string {
	var stop, wait string
	for _, words := range c.calls {
		address := valueOf(words, "--listen")
		if serves(words) && address == "" && (words[0] == "memvigil" || words[0] == "ingest") {
			address = "$ADDRESS"
		}
		if serves(words) && address != "" {
			stop, wait = fmt.Sprintf("stop %q\n", address), fmt.Sprintf("_serves %q\n", address)
		}
	}
	if !c.simple {
		return fmt.Sprintf("%s{ %s\n} >>\"$OUT\" 2>&1 &\n%s", stop, c.text, wait)
	}
	// With the redirection in front, $! is the program itself, and the command's own redirections hold.
	return fmt.Sprintf("%s>>\"$OUT\" 2>&1 %s &\n_lasts $!\n%s", stop, c.text, wait)
}
