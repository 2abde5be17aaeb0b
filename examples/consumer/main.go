// Command consumer prints each verdict as a line of JSON, and keeps its place in a file.
//
//	go run ./examples/consumer -brokers localhost:9092 -cursor verdicts.cursor
//
// A crash between printing a verdict and saving the cursor prints it again. A
// database can take both in one transaction, as the package's example shows.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/memvigil/memvigil/consumer"
)

func main() {
	brokers := flag.String("brokers", "localhost:9092", "Kafka's addresses, separated by commas")
	prefix := flag.String("prefix", "memvigil.", "the deployment's topic_prefix")
	info := flag.Bool("info", false, "also print the verdicts that ask for no action")
	file := flag.String("cursor", "verdicts.cursor", "the file that keeps the place")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cfg := consumer.Config{Brokers: strings.Split(*brokers, ","), TopicPrefix: *prefix, Info: *info}
	if err := follow(ctx, cfg, *file); ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func follow(ctx context.Context, cfg consumer.Config, file string) error {
	cursor, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	verdicts, err := consumer.Open(ctx, cfg, string(cursor))
	if err != nil {
		return err
	}
	defer verdicts.Close()
	for out := json.NewEncoder(os.Stdout); ; {
		verdict, err := verdicts.Next(ctx)
		if err != nil {
			return err
		}
		if err := out.Encode(verdict); err != nil {
			return err
		}
		if err := save(file, verdicts.Cursor()); err != nil {
			return err
		}
	}
}

// save replaces the file whole, so that a crash cannot leave half a cursor.
func save(file, cursor string) error {
	if err := os.WriteFile(file+".new", []byte(cursor+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}
