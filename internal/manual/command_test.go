package manual

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// command is one statement of an sh block.
type command struct {
	excerpt
	anchor string
	// block is the index of its block in the page.
	block int
	// calls holds the words of each call in it of one of our programs.
	calls [][]string
	// lasts says that it goes on until it is stopped, in a terminal of its own.
	lasts bool
	// simple says that it is one process.
	simple bool

	// The rest is set by the page's hooks.
	before, after string
	status        int
}

func (p *page) commands() (all []*command, _ error) {
	for i, b := range p.blocks {
		if b.language != "sh" {
			continue
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(b.text), "")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.at(b.line), err)
		}
		for _, statement := range file.Stmts {
			c := newCommand(statement, b.text)
			c.line, c.anchor, c.block = b.line+int(statement.Pos().Line())-1, b.anchor, i
			all = append(all, c)
		}
	}
	return all, nil
}

func newCommand(statement *syntax.Stmt, source string) *command {
	c := &command{lasts: statement.Background}
	_, c.simple = statement.Cmd.(*syntax.CallExpr)
	end := statement.End().Offset()
	syntax.Walk(statement, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Redirect:
			end = max(end, n.End().Offset()) // a here-document follows the rest of its statement
		case *syntax.CallExpr:
			if words := wordsOf(n); len(words) > 0 && slices.Contains(programs, words[0]) {
				c.calls = append(c.calls, words)
				c.lasts = c.lasts || serves(words) || follows(words)
			}
		}
		return true
	})
	c.text = strings.TrimRight(source[statement.Pos().Offset():end], "& \n")
	return c
}

// wordsOf starts at our program, also where go run, sudo or docker starts it.
func wordsOf(call *syntax.CallExpr) (words []string) {
	for _, word := range call.Args {
		words = append(words, unquoted(word.Parts))
	}
	if len(words) == 0 {
		return nil
	}
	if slices.Contains([]string{"sudo", "docker"}, words[0]) || len(words) > 1 && words[0] == "go" && words[1] == "run" {
		// The user, the service and the image may have the program's name too.
		for i := len(words) - 2; i > 0; i-- {
			if path.Base(words[i]) == "memvigil" && isCommand(words[i+1]) {
				words = words[i:]
				break
			}
		}
	}
	words[0] = path.Base(words[0])
	return words
}

// unquoted takes off quotes. What only the shell can work out becomes a word of no meaning.
func unquoted(parts []syntax.WordPart) (word string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word += part.Value
		case *syntax.SglQuoted:
			word += part.Value
		case *syntax.DblQuoted:
			word += unquoted(part.Parts)
		default:
			word += "1"
		}
	}
	return word
}

func serves(words []string) bool {
	return !has(words, "--help") && (words[0] != "memvigil" || is(words, "up") || has(words, "--serve"))
}

func follows(words []string) bool {
	return is(words, "tail") && !has(words, "--no-follow") && !has(words, "--limit")
}

func is(words []string, name string) bool { return len(words) > 1 && words[1] == name }

func has(words []string, flag string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return word == flag || strings.HasPrefix(word, flag+"=") })
}

// valueOf returns "" for a flag that is not given.
func valueOf(words []string, flag string) string {
	if i := slices.Index(words, flag); i >= 0 && i+1 < len(words) {
		return words[i+1]
	}
	return ""
}
