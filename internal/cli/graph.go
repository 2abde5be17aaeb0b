package cli

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/memvigil/memvigil/internal/view"
)

// maxLabelRunes limits a line of a label. Graphviz cannot read or lay out a very long one.
const maxLabelRunes = 160

// In a label Graphviz obeys backslashes and HTML entities.
var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)

// graph writes a trace for Graphviz, with arrows the way that the content
// flowed. One that was cut short lacks its last brace, so that dot refuses it.
type graph struct {
	w     io.Writer
	begun bool
}

func (g *graph) write(l *view.Line) error {
	var text string
	if !g.begun {
		g.begun, text = true, "strict digraph trace {\n  rankdir=LR;\n  node [shape=box];\n"
	}
	switch l.Type {
	case view.LineEntry:
		text += nodeStatement(l) + edgeStatement(l)
	case view.LineRepeat:
		text += edgeStatement(l)
	case view.LineServed:
		reader := nodeName(view.Ref{Key: l.Reader})
		text += fmt.Sprintf("  %s [shape=ellipse, label=%s];\n  %s -> %s [style=dotted, label=%s];\n",
			reader, label(readerText(l)), nodeName(l.Ref), reader, label("served "+servedText(l)))
	case view.LineEnd:
		if l.Totals != nil && l.Totals.CutOff != "" {
			text += "  label=" + label("INCOMPLETE: "+escape(l.Totals.CutOff)) + ";\n"
		}
		text += "}\n"
	}
	_, err := io.WriteString(g.w, text)
	return err
}

func nodeStatement(l *view.Line) string {
	var style string
	if len(l.Withheld) > 0 {
		style = ", style=filled, fillcolor=mistyrose, color=red"
	} else if l.Live != nil && !*l.Live {
		style = ", style=dashed"
	}
	text := label(word(l.Store)+" "+word(l.Key), l.Hash.String()[:shortHash], writesText(l), stateText(l))
	return fmt.Sprintf("  %s [label=%s%s];\n", nodeName(l.Ref), text, style)
}

func edgeStatement(l *view.Line) string {
	if l.Via == nil {
		return ""
	}
	from, to, style := *l.Via, l.Ref, ""
	if l.Relation == view.Ancestor {
		from, to = to, from
	}
	if l.Indirect {
		style = " [style=dashed]"
	}
	return fmt.Sprintf("  %s -> %s%s;\n", nodeName(from), nodeName(to), style)
}

// nodeName has none of the users' text in it.
func nodeName(r view.Ref) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", r.Store, r.Key, r.Hash))
	return fmt.Sprintf("n%x", sum[:12])
}

// label quotes lines that are already fit for a terminal.
func label(lines ...string) string {
	var kept []string
	for _, line := range lines {
		if runes := []rune(line); len(runes) > maxLabelRunes {
			line = string(runes[:maxLabelRunes]) + "…"
		}
		if line != "" {
			kept = append(kept, labelEscapes.Replace(line))
		}
	}
	return `"` + strings.Join(kept, `\n`) + `"`
}
