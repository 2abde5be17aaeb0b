// Command postgres serves testenv's Postgres, with pgvector, to tests in other languages.
//
// It prints the superuser's URL. Each line of its input is then a request,
// which gets one line in reply, or one that begins with "error:".
//
//	replica DELAY   starts a streaming replica, and replies with its URL
//	stop URL        removes that replica, and replies "ok"
//
// It removes every server on the line "exit", or when its input ends, as it does when its parent dies.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/memvigil/memvigil/testenv"
)

func main() {
	if err := serve(context.Background(), os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type cluster struct {
	primary  *testenv.PostgresServer
	replicas map[string]*testenv.PostgresServer
}

func serve(ctx context.Context, requests io.Reader) error {
	// Replicas have no slots, so the primary keeps its log for them.
	primary, err := testenv.StartVectorPostgres(ctx, "fsync=off", "wal_keep_size=1GB")
	if err != nil {
		return err
	}
	c := cluster{primary: primary, replicas: map[string]*testenv.PostgresServer{}}
	defer c.stop()
	fmt.Println(primary.DSN)
	lines := bufio.NewScanner(requests)
	for lines.Scan() && lines.Text() != "exit" {
		reply, err := c.answer(ctx, lines.Text())
		if err != nil {
			reply = fmt.Sprintf("error: %q", err)
		}
		fmt.Println(reply)
	}
	return lines.Err()
}

func (c cluster) answer(ctx context.Context, request string) (string, error) {
	switch verb, argument, _ := strings.Cut(request, " "); {
	case verb == "replica":
		delay, err := time.ParseDuration(argument)
		if err != nil {
			return "", err
		}
		replica, err := c.primary.StartReplica(ctx, delay)
		if err != nil {
			return "", err
		}
		c.replicas[replica.DSN] = replica
		return replica.DSN, nil
	case verb == "stop" && c.replicas[argument] != nil:
		c.replicas[argument].Stop()
		return "ok", nil
	}
	return "", fmt.Errorf("unknown request or replica: %s", request)
}

func (c cluster) stop() {
	for _, replica := range c.replicas {
		replica.Stop()
	}
	c.primary.Stop()
}
