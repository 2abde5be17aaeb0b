package input

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
)

func row(key string) string {
	return `{"type":"row","store":"s","key":"` + key + `","value":{"list":[1,{"text":"}\"]é😀\\"}]}}`
}

// read returns "key@line" for each event and "!line" for each bad one, and the final error.
func read(r io.Reader, limit int64) (string, error) {
	var seen []string
	for reader := NewReader(r, limit); ; {
		e, line, err := reader.Next()
		if bad, ok := errors.AsType[*LineError](err); ok {
			seen = append(seen, fmt.Sprint("!", bad.Line))
			continue
		}
		if err != nil {
			return strings.Join(seen, " "), err
		}
		seen = append(seen, fmt.Sprint(e.Key, "@", line))
	}
}

func expect(t *testing.T, text, want string) {
	t.Helper()
	for _, r := range []io.Reader{strings.NewReader(text), iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(text)))} {
		if got, err := read(r, 0); got != want || !errors.Is(err, io.EOF) {
			t.Fatalf("%.300q:\ngot  %.200s, %v\nwant %.200s", text, got, err, want)
		}
	}
}

func pretty(text string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(text), "", "  "); err != nil {
		panic(err)
	}
	return out.String()
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func wide(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestEveryLayoutInEveryEncoding(t *testing.T) {
	a, b := row("é😀"), row("b")
	layouts := map[string]string{
		a + "\n" + b + "\n":                          "é😀@1 b@2",
		"\n \n" + a + " \n\n\t" + b:                  "é😀@3 b@5",
		a + b:                                        "é😀@1 b@1",
		a + "\n" + bom + b:                           "é😀@1 b@2",
		"[" + a + "," + b + "]":                      "é😀@1 b@1",
		"[" + a + "]\n[]\n[" + b + "]":               "é😀@1 b@3",
		pretty("[" + a + "," + b + "]"):              "é😀@2 b@15",
		pretty(a) + "\n" + pretty(b):                 "é😀@1 b@14",
		strings.ReplaceAll(a, ",", ",\n") + "\n" + b: "é😀@1 b@6",
		"":   "",
		"\n": "",
	}
	for layout, want := range layouts {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			for _, mark := range []string{"", bom} {
				text := mark + strings.ReplaceAll(layout, "\n", lineEnd)
				for _, encoded := range []string{text, wide(binary.LittleEndian, text), wide(binary.BigEndian, text)} {
					expect(t, encoded, want)
					expect(t, zipped(encoded), want)
				}
			}
		}
	}
}

func TestLimitCountsDecompressedBytes(t *testing.T) {
	text := row("a") + "\n" + row("b")
	for _, body := range []string{text, zipped(text)} {
		if got, err := read(strings.NewReader(body), int64(len(text))); got != "a@1 b@2" || !errors.Is(err, io.EOF) {
			t.Errorf("at the limit: %s, %v", got, err)
		}
		if got, err := read(strings.NewReader(body), int64(len(text)-1)); got != "a@1" || !errors.Is(err, ErrTooLarge) {
			t.Errorf("past the limit: %s, %v", got, err)
		}
	}
}

func TestAFailedSourceIsFinalAndBlamesNoLine(t *testing.T) {
	lost := errors.New("connection lost")
	for _, cut := range []string{row("b")[:30], pretty(row("b"))[:90]} {
		if got, err := read(io.MultiReader(strings.NewReader(row("a")+"\n"+cut), iotest.ErrReader(lost)), 0); got != "a@1" || !errors.Is(err, lost) {
			t.Errorf("got %s, %v", got, err)
		}
	}
	whole := zipped(row("a") + "\n")
	for n := 2; n < len(whole); n++ {
		if _, err := read(strings.NewReader(whole[:n]), 0); !strings.Contains(err.Error(), "gzip") {
			t.Errorf("gzip cut at %d: %v", n, err)
		}
	}
}

func TestAnEventComesBeforeTheNextIsWritten(t *testing.T) {
	waited := iotest.ErrReader(errors.New("read past the line"))
	reader := NewReader(io.MultiReader(strings.NewReader(row("a")+"\r"), waited), 0)
	if _, _, err := reader.Next(); err != nil || reader.framer.err != nil {
		t.Error(err, reader.framer.err)
	}
}

func BenchmarkReader(b *testing.B) {
	reader := NewReader(strings.NewReader(strings.Repeat(row("a")+"\n", b.N)), 0)
	b.ResetTimer()
	for range b.N {
		if _, _, err := reader.Next(); err != nil {
			b.Fatal(err)
		}
	}
}
