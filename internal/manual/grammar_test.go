package manual

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z]+(?: [a-z]+)*)(?:  |$)`)
	flagName      = regexp.MustCompile(`--[a-z][a-z0-9-]*`)
	definedFlag   = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z][a-z0-9-]*)`)
	lowerCaseWord = regexp.MustCompile(`^[a-z]+$`)
)

// leaves holds the flags of each command of memvigil, such as "vault init", as its own help gives them.
var leaves = sync.OnceValue(func() map[string][]string {
	all := map[string][]string{}
	_, listing, _ := strings.Cut(must(memvigil("", nil, "--help")), "\nCommands:\n")
	for _, name := range listedCommand.FindAllStringSubmatch(listing, -1) {
		help := must(memvigil("", nil, append(strings.Fields(name[1]), "--help")...))
		for _, flag := range definedFlag.FindAllStringSubmatch(help, -1) {
			all[name[1]] = append(all[name[1]], flag[1])
		}
	}
	return all
})

func isCommand(name string) bool { return flagsUnder(name) != nil }

// flagsUnder returns the flags of a command, or of all in a group such as "vault".
func flagsUnder(name string) (flags []string) {
	for leaf, its := range leaves() {
		if name == "" || leaf == name || strings.HasPrefix(leaf, name+" ") {
			flags = append(flags, its...)
		}
	}
	return flags
}

// commandIn returns the command that a mention names, or says what is wrong with it.
// Unlike a command line, a mention may have placeholders, and leave arguments out.
func commandIn(mention string) (name string, _ error) {
	mention, _, _ = strings.Cut(mention, " -- ")
	for _, word := range strings.Fields(mention) {
		if leaves()[name] != nil || !lowerCaseWord.MatchString(word) || word == "help" {
			break
		}
		if name = strings.TrimSpace(name + " " + word); !isCommand(name) {
			return "", fmt.Errorf("there is no command %q", name)
		}
	}
	for _, flag := range flagName.FindAllString(mention, -1) {
		if !slices.Contains(flagsUnder(name), flag) {
			return "", fmt.Errorf("memvigil %s has no flag %s", name, flag)
		}
	}
	return name, nil
}

// mentionIn knows `memvigil NAME ...`, and `NAME ... --flag`.
func mentionIn(span string) (string, bool) {
	if rest, ok := strings.CutPrefix(strings.TrimPrefix(span, "bin/"), "memvigil "); ok {
		return rest, !strings.HasPrefix(rest, "backup 1") && !strings.HasPrefix(rest, "seal 1") // the marks of two formats
	}
	first, rest, _ := strings.Cut(span, " ")
	return span, first != "" && isCommand(first) && flagName.MatchString(rest)
}

func TestMentionsNameRealCommandsAndFlags(t *testing.T) {
	t.Parallel()
	for _, p := range pages() {
		for _, span := range p.spans {
			if mention, ok := mentionIn(span.text); ok {
				if _, err := commandIn(mention); err != nil {
					t.Errorf("%s: `%s`: %v", p.at(span.line), span.text, err)
				}
			}
		}
	}
	for _, wrong := range []string{"tale", "vault open", "tail --follow", "token list --role agent"} {
		if _, err := commandIn(wrong); err == nil {
			t.Errorf("%q passes for a command", wrong)
		}
	}
}

func TestUnrunCommandsParse(t *testing.T) {
	t.Parallel()
	for _, p := range pages() {
		for _, c := range must(p.commands()) {
			for _, words := range c.calls {
				if whyUnrun(c) == nil || words[0] != "memvigil" {
					continue
				}
				// Help is given only once the whole line has been parsed, and then nothing runs.
				if out, err := memvigil("", nil, append([]string{"--help"}, words[1:]...)...); err != nil {
					t.Errorf("%s: %s\n%s", p.at(c.line), c.text, out)
				}
			}
		}
	}
}

func TestEveryCommandIsInTheReference(t *testing.T) {
	t.Parallel()
	reference, named := pageAt("docs/reference/commands.md"), map[string]bool{}
	group := ""
	for _, span := range reference.spans {
		// A row may go on with the rest of a group: `memvigil token create`, `list`.
		text := strings.TrimPrefix(span.text, "memvigil ")
		for _, mention := range []string{text, group + " " + text} {
			if name, err := commandIn(mention); err == nil {
				named[name] = true
			}
		}
		if text != span.text {
			group, _, _ = strings.Cut(text, " ")
		}
	}
	for _, leaf := range slices.Sorted(maps.Keys(leaves())) {
		if !named[leaf] && !slices.Contains(defaults, leaf) {
			t.Errorf("%s lacks memvigil %s", reference.path, leaf)
		}
	}
	if len(leaves()) < len(programs) {
		t.Errorf("the help lists only %v", leaves())
	}
}

// defaults are the commands that their group's name alone runs.
var defaults = []string{"mcp proxy", "secret init", "rules show"}
