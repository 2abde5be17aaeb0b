// Package cli holds the commands of the four programs, one to a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/memvigil/memvigil/internal/logs"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// Console is where a command reads and writes: data on Out, all else on Err.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
}

// Globals are the flags of every command. A program's grammar embeds them.
type Globals struct {
	LogLevel    string           `enum:"debug,info,warn,error" default:"info" env:"MEMVIGIL_LOG_LEVEL" help:"Least level to log: debug, info, warn or error."`
	LogFormat   string           `enum:"text,json" default:"text" env:"MEMVIGIL_LOG_FORMAT" help:"Form of the log on standard error: text or json."`
	ShowVersion kong.VersionFlag `name:"version" help:"Print the version."`
}

// Program is a kong grammar that embeds Globals.
type Program interface{ globals() *Globals }

func (g *Globals) globals() *Globals { return g }

func (g *Globals) logger(w io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(g.LogLevel)) // kong has checked it
	return logs.New(w, level, g.LogFormat == "json")
}

// Main runs the command line and exits. The first SIGTERM or interrupt ends the
// command's context; a second one ends the process at once.
func Main(name, description string, program Program) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop)
	console := &Console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	parser := kong.Must(program,
		kong.Name(name), kong.Description(description), kong.Vars{"version": versionLine(name)},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(console, program.globals()))
	args := os.Args[1:]
	if len(parser.Model.Children) > 0 && (len(args) == 0 || args[0] == "help") {
		args = append(args[min(1, len(args)):], "--help")
	}
	command, err := parser.Parse(args)
	if err != nil {
		if logs.AsksForJSON(args) {
			logs.New(console.Err, slog.LevelError, true).Error("the command line is wrong", "error", conceal(err, args))
			os.Exit(exitUsage)
		}
		if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context.Selected() != nil {
			name = parse.Context.Selected().FullPath()
		}
		report(console.Err, parser.Model.Name, conceal(err, args))
		fmt.Fprintf(console.Err, "Run %q for usage.\n", name+" --help")
		os.Exit(exitUsage)
	}
	slog.SetDefault(program.globals().logger(console.Err))
	if err := command.Run(); err != nil {
		if status, ok := errors.AsType[exitStatus](err); ok {
			os.Exit(int(status))
		}
		report(console.Err, name, conceal(err, args))
		os.Exit(exitFailed)
	}
	os.Exit(0)
}

func report(w io.Writer, name string, err error) {
	if logs.IsJSON() {
		slog.Error("failed", "error", err)
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintf(w, "%s: %s\n", name, escape(line))
	}
}
