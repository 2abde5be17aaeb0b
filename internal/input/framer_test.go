package input

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/schemas"
)

func TestALineCutAnywhereSwallowsNothing(t *testing.T) {
	whole := row("x")
	for n := 1; n < len(whole); n++ {
		expect(t, row("a")+"\n"+whole[:n]+"\n"+row("b")+"\n"+row("c"), "a@1 !2 b@3 c@4")
		expect(t, whole[:n]+"\n"+row("b"), "!1 b@2")
		expect(t, whole[:n]+"\n"+pretty(row("b")), "!1 b@2")
		expect(t, row("a")+"\n"+whole[:n], "a@1 !2")
	}
}

func TestAPrettyObjectCutAnywhereIsOneError(t *testing.T) {
	// Its value holds what looks like an event.
	whole := pretty(`{"type":"row","store":"s","key":"x","value":[` + row("inner") + `],"version":1}`)
	for n := 1; n < len(whole); n++ {
		expect(t, whole[:n]+"\n"+pretty(row("b")), fmt.Sprint("!1 b@", strings.Count(whole[:n], "\n")+2))
	}
}

func TestBadLines(t *testing.T) {
	a, b, c := row("a"), row("b"), row("c")
	for text, want := range map[string]string{
		"hello\n42\n\"text\"\n}\n]\n,\n" + a:                     "!1 !2 !3 !4 !5 !6 a@7",
		"[INFO] started\n" + a + "\n" + b:                        "!1 a@2 b@3",
		"[1,2]\n" + a + "\n]\n" + b:                              "!1 a@2 !3 b@4",
		a + " junk\n" + b:                                        "!1 b@2",
		a + "}\n" + b:                                            "!1 b@2",
		`{"type":"row"}` + "\n" + a:                              "!1 a@2",
		`{"value":[` + "\n" + a + "\n" + `"x"]}`:                 "!1 a@2 !3",
		"{\n" + a + "\n  " + b:                                   "!1 a@2 b@3",
		"{\n  " + a + "\n" + b:                                   "!1 a@2 b@3",
		"[" + a + `,{"type":7},` + b + "]":                       "a@1 !1 b@1",
		"[" + a + ",\n" + b:                                      "a@1 b@2 !1",
		"[" + a + ",\n" + b + ",\n]":                             "a@1 b@2 !3",
		"[" + a + "\n" + b + ",\n" + c + "]":                     "a@1 !2 b@2 c@3",
		"[\n" + a[:20] + "\n" + b + ",\n" + c + "\n]":            "!2 b@3 c@4",
		strings.Replace(pretty("["+a+","+b+"]"), `"a"`, `"a`, 1): "!2 b@15",
	} {
		expect(t, text, want)
	}
}

func TestRandomDamageCostsOnlyItsOwnLines(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		var text string
		var want []string
		for line := 1; line <= 12; line++ {
			whole := row(fmt.Sprint("k", line))
			if r.IntN(2) == 0 {
				text, want = text+whole[:1+r.IntN(len(whole)-1)]+"\n", append(want, fmt.Sprint("!", line))
			} else {
				text, want = text+whole+"\n", append(want, fmt.Sprint("k", line, "@", line))
			}
		}
		expect(t, text, strings.Join(want, " "))
	}
}

func sized(key string, size int) string {
	head := `{"type":"row","store":"s","key":"` + key + `","value":"`
	return head + strings.Repeat("x", size-len(head)-2) + `"}`
}

func TestOverLongEventsAreDroppedInBoundedMemory(t *testing.T) {
	huge, a := sized("x", 5*schemas.MaxEventBytes), row("a")
	for text, want := range map[string]string{
		sized("full", schemas.MaxEventBytes) + "\r\n" + a: "full@1 a@2",
		sized("x", schemas.MaxEventBytes+1) + "\n" + a:    "!1 a@2",
		huge + "\n" + a:                                        "!1 a@2",
		huge[:len(huge)-2] + "\n" + a:                          "!1 a@2",
		huge[:len(huge)-1] + ",\"more\":\n" + a:                "!1 a@2",
		huge[1:] + "\n" + a:                                    "!1 a@2",
		"[" + huge + "," + a + "]":                             "!1 a@1",
		pretty(huge) + "\n" + a:                                "!1 a@7",
		"{\"value\":\n" + sized("full", schemas.MaxEventBytes): "!1 full@2",
	} {
		if got, err := read(strings.NewReader(text), 0); got != want || !errors.Is(err, io.EOF) {
			t.Errorf("%.60q: got %s, %v; want %s", text, got, err, want)
		}
	}
	reader := NewReader(strings.NewReader(huge), 0)
	if _, _, err := reader.Next(); !errors.Is(err, errTooLong) || len(reader.framer.buffer) > 4*schemas.MaxEventBytes {
		t.Errorf("got %v, with a buffer of %d bytes", err, len(reader.framer.buffer))
	}
}

func TestDeepNestingIsRefusedAsSuch(t *testing.T) {
	for _, levels := range []int{schemas.MaxDepth + 1, 2_000_000} {
		deep := `{"type":"row","value":` + strings.Repeat("[", levels) + strings.Repeat("]", levels) + "}"
		if _, _, err := NewReader(strings.NewReader(deep), 0).Next(); !errors.Is(err, schemas.ErrTooDeep) {
			t.Errorf("%d levels: %v", levels, err)
		}
	}
}

// Each of these lines could be the start of an object that takes in all the rest.
func TestManyCutLinesAreEachReported(t *testing.T) {
	const count = 200_000
	got, err := read(strings.NewReader(strings.Repeat("{\"a\":\n", count)+row("a")), 0)
	if strings.Count(got, "!") != count || !strings.HasSuffix(got, fmt.Sprint("a@", count+1)) || !errors.Is(err, io.EOF) {
		t.Errorf("%d errors, then %v", strings.Count(got, "!"), err)
	}
}
