package demo

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestTheStoriesEndAsRecorded(t *testing.T) {
	t.Parallel()
	var got strings.Builder
	if err := Run(t.Context(), &got); err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile("testdata/stories.txt")
	if err != nil || got.String() != string(want) {
		t.Fatalf("%v\n%s", err, &got)
	}
}

// cancelAt cancels once a line with its text has been written.
type cancelAt struct {
	text   string
	cancel func()
}

func (c cancelAt) Write(line []byte) (int, error) {
	if strings.Contains(string(line), c.text) {
		c.cancel()
	}
	return len(line), nil
}

func TestAnInterruptedDemoSaysSoAndLeavesNothing(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	ctx, cancel := context.WithCancel(t.Context())
	if err := Run(ctx, cancelAt{"GENERATIONS", cancel}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestTheDemoLinksNoTestServices(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	linked := strings.Fields(string(out))
	for _, banned := range []string{"testing", "github.com/memvigil/memvigil/testenv"} {
		if slices.Contains(linked, banned) {
			t.Errorf("the demo links %s", banned)
		}
	}
}
