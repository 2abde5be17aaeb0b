package demo

import (
	"os"
	"strings"
	"testing"
)

func TestTheStoriesEndAsRecorded(t *testing.T) {
	var got strings.Builder
	if err := Run(t.Context(), &got); err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile("testdata/stories.txt")
	if err != nil || got.String() != string(want) {
		t.Fatalf("%v\n%s", err, &got)
	}
}
