package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/setup"
)

type fields map[string]any

// teller prints the lines of the setup commands, and keeps the first error.
type teller struct {
	Output
	w   io.Writer
	err error
}

func (t *teller) line(kind string, f fields, text string) {
	f["type"] = kind
	t.err = cmp.Or(t.err, t.print(t.w, f, func() string { return text }))
}

func (t *teller) note(text string) {
	t.line("note", fields{"text": text}, "Note: "+escape(strings.TrimRight(text, "."))+".")
}

func (t *teller) sql(statements []string) {
	if len(statements) == 0 {
		return
	}
	text := "\n"
	for _, sql := range statements {
		text += "  " + escape(sql) + "\n"
	}
	t.line("sql", fields{"statements": statements}, text)
}

// confirm takes an answer only from a terminal: what a pipe holds was not meant for this question.
func confirm(ctx context.Context, console *Console, yes bool, question string) error {
	if yes {
		return nil
	}
	if in, ok := console.In.(*os.File); !ok || !term.IsTerminal(int(in.Fd())) {
		return errors.New("there is no terminal to ask; run again with --yes")
	}
	fmt.Fprintf(console.Err, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(console.In).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("the answer was not yes; run again when you are ready")
}

func tellPlan(out *teller, plan *setup.Plan) {
	for _, t := range plan.Tables {
		text := fmt.Sprintf("Found %s, which is the store %s.", escape(t.Name), word(t.Store))
		switch {
		case t.Skipped != "":
			text = fmt.Sprintf("Skipped %s: %s.", escape(t.Name), escape(t.Skipped))
		case t.Preset != "":
			text = fmt.Sprintf("Found the %s table %s, which is the store %s.", t.Preset, escape(t.Name), word(t.Store))
		}
		out.line("table", fields{"table": t.Name, "preset": t.Preset, "store": t.Store, "skipped": t.Skipped}, text)
	}
	for _, note := range plan.Notes {
		out.note(note)
	}
	for _, path := range plan.Written {
		out.line("file", fields{"path": path}, "Wrote "+word(path)+", which only you can read.")
	}
}

var shellSafe = regexp.MustCompile(`^[\w./:][\w./:-]*$`)

// shellWord makes a name safe to paste into a shell.
func shellWord(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(escape(text), "'", `'\''`) + "'"
}

func tellNext(out *teller, file string, plan *setup.Plan) {
	up, env := "memvigil up --config "+shellWord(file), []string{"export MEMVIGIL_SERVER=" + shellWord(app.URL(plan.Config))}
	if i := slices.IndexFunc(plan.Config.Tokens, func(t config.Token) bool { return t.Grant.Role == "agent" }); i >= 0 {
		path, _ := filepath.Abs(plan.Config.Tokens[i].File)
		env = append(env, "export MEMVIGIL_TOKEN_FILE="+shellWord(path))
	}
	code, protect := []string{"import memvigil"}, []string{}
	for _, t := range plan.Tables {
		if t.Store == "" {
			continue
		}
		if line := wrapLine(t); !slices.Contains(code, line) {
			code = append(code, line)
		}
		protect = append(protect, "memvigil protect --config "+shellWord(file)+" "+shellWord(t.Store))
	}
	indent := func(lines ...string) string { return "\n     " + strings.Join(lines, "\n     ") }
	out.line("next", fields{"up": up, "environment": env, "code": code, "protect": protect},
		"\nNext:\n1. Start it. It withholds nothing until a store is protected."+indent(up)+
			"\n2. Give the agents its address and their token."+indent(env...)+
			"\n3. Change two lines of the agent, and roll it out."+indent(code...)+
			"\n4. Once every writer is wrapped, protect each store."+indent(protect...))
}

func wrapLine(t setup.Table) string {
	name := strconv.QuoteToASCII(t.Store)
	switch {
	case t.Preset == config.PresetLangGraph && t.Store == config.PresetLangGraph:
		return "store = memvigil.langgraph.wrap(store)"
	case t.Preset == config.PresetLangGraph:
		return "store = memvigil.langgraph.wrap(store, name=" + name + ")"
	case t.Preset != config.PresetMem0:
		return "store = memvigil.Store(" + name + ", get=get, put=put, delete=delete)"
	case t.Renamed():
		setting := "store"
		if t.Entities() {
			setting = "entity_store"
		}
		return "memory = memvigil.mem0.wrap(memory, " + setting + "=" + name + ")"
	default:
		return "memory = memvigil.mem0.wrap(memory)"
	}
}
