package manual

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/memvigil/memvigil/testenv"
	"golang.org/x/sync/errgroup"
)

// pagesAtOnce is above the number of cores, since a page mostly waits.
const pagesAtOnce = 8

var patience = flag.Duration("patience", 90*time.Second, "how long one wait may take on a busy machine; a page gets four times that")

func TestCommandsRun(t *testing.T) {
	binaries()
	var running errgroup.Group
	running.SetLimit(pagesAtOnce)
	// The runbook is the last page, and takes longest.
	for _, p := range slices.Backward(pages()) {
		script, err := loadScript(p)
		if err != nil {
			t.Error(err)
		} else if slices.ContainsFunc(script.commands, func(c *command) bool { return whyUnrun(c) == nil }) {
			running.Go(func() error {
				t.Run(p.name(), func(t *testing.T) { check(t, newSite(t).follow(p, script)) })
				return nil
			})
		}
	}
	check(t, running.Wait())
}

// follow types a page's commands, and returns the first thing that is not as the page says.
func (s *site) follow(p *page, script *script) error {
	text := script.text()
	if strings.Contains(text, "pgvector") {
		s.database = must(url.Parse(testenv.VectorPostgres(s.T)))
	} else {
		s.database = must(url.Parse(testenv.Postgres(s.T)))
	}
	s.furnish(p, script)
	text = s.localise(text)
	s.save(s.root+"/page.sh", string(must(os.ReadFile("testdata/run.sh")))+string(must(os.ReadFile("testdata/lib.sh")))+text)
	if err := s.shell(s.environment(text)); err != nil {
		line, _ := strconv.Atoi(strings.TrimSpace(s.last("line", 1)))
		where := p.path + ": the set-up"
		if i := slices.IndexFunc(script.commands, func(c *command) bool { return c.line == line }); i >= 0 {
			where = p.at(line) + ": " + script.commands[i].text
		}
		return fmt.Errorf("%s\n%s\n%w\n%s\nThe server's log ends:\n%s", where, s.last(fmt.Sprint(line, ".out"), 40), err, s.last("shell.log", 40), s.last("up.log", 8))
	}
	return s.compareOutputs(p, script.commands)
}

// furnish lays out the folder as a checkout after make build, with the page's files and blocks.
func (s *site) furnish(p *page, script *script) {
	check(s.T, os.Symlink(binaries(), filepath.Join(s.work, "bin")))
	for _, dir := range []string{"examples", "deploy", "schemas"} {
		check(s.T, os.CopyFS(filepath.Join(s.work, dir), os.DirFS(filepath.Join(repository, dir))))
	}
	for _, file := range script.files {
		s.save(file.Name, s.localise(string(file.Data)))
	}
	seen := map[string]int{}
	for _, b := range p.blocks {
		seen[b.language]++
		if name := fmt.Sprint(b.language, ".", seen[b.language]); strings.Contains(script.text(), "BLOCKS/"+name) {
			s.save(filepath.Join(s.root, "blocks", name), s.localise(b.text))
		}
	}
}

// tether kills the shell's process group when its input closes, which is when the shell or the test ends.
const tether = `exec 4<&0; (read -r _ <&4; kill -s KILL 0) & exec bash "$0" <&3 3<&- 4<&-`

func (s *site) shell(env []string) error {
	ctx, cancel := context.WithTimeout(s.Context(), *patience*4)
	defer cancel()
	log := must(os.Create(s.root + "/run/shell.log"))
	defer log.Close()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", tether, s.root+"/page.sh")
	cmd.Dir, cmd.Env, cmd.Stderr = s.work, env, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// The shell's input is a terminal, at which the user says yes to every question.
	keyboard, terminal, err := pty.Open()
	check(s.T, err)
	defer keyboard.Close()
	defer terminal.Close()
	must(keyboard.WriteString(strings.Repeat("y\n", 20)))
	cmd.ExtraFiles = []*os.File{terminal}
	must(cmd.StdinPipe())
	return cmd.Run()
}

// last returns the last lines of a file that the shell wrote, if it did.
func (s *site) last(name string, lines int) string {
	text, _ := os.ReadFile(filepath.Join(s.root, "run", name))
	all := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
