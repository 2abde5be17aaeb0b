package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/memvigil/memvigil/testenv"
)

type withServices struct{ m *testing.M }

func (w withServices) Run() int { return testenv.Run(w.m) }

// postgres FILE makes a database for the script, and puts its address in place of $DSN in FILE.
func postgres(t *testing.T) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv("DSN", testenv.Postgres(t))
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
	}
}

// sql STATEMENTS runs them in the script's database, and prints their rows.
func sql(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, ts.Getenv("DSN"))
	ts.Check(err)
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, args[0]).ReadAll()
	ts.Check(err)
	out := ts.Stdout()
	for _, result := range results {
		for _, row := range result.Rows {
			fmt.Fprintf(out, "%s\n", row)
		}
	}
}

// now VARIABLE notes the time.
func now(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], time.Now().Format(time.RFC3339Nano))
}

// eventually PATTERN ARGS... runs memvigil until it prints a match.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	ts.Check(retry(func() error {
		if err := ts.Exec("memvigil", args[1:]...); err != nil || pattern.MatchString(ts.ReadFile("stdout")) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
		return errors.New("memvigil " + strings.Join(args[1:], " ") + " never printed a match")
	}))
}
