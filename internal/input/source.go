package input

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// source turns raw input into UTF-8 whose lines end in a line feed. It tells
// the format from the first bytes, at the first read.
type source struct {
	raw     io.Reader
	limit   int64
	text    io.Reader
	afterCR bool
	meter   func(bytes int) error
}

func (s *source) Read(p []byte) (n int, err error) {
	if s.text == nil {
		if s.text, err = open(s.raw, s.limit); err != nil {
			return 0, err
		}
	}
	if n, err = s.text.Read(p); s.meter != nil {
		if err := s.meter(n); err != nil {
			return 0, err
		}
	}
	return s.mendLineEnds(p[:n]), err
}

// mendLineEnds cannot change a value, since JSON has no bare CR in a string.
func (s *source) mendLineEnds(p []byte) (n int) {
	if !s.afterCR && bytes.IndexByte(p, '\r') < 0 {
		return len(p)
	}
	for _, c := range p {
		secondHalf := s.afterCR && c == '\n'
		if s.afterCR = c == '\r'; s.afterCR {
			c = '\n'
		}
		if !secondHalf {
			p[n] = c
			n++
		}
	}
	return n
}

func open(raw io.Reader, limit int64) (io.Reader, error) {
	head, r, err := sniff(raw)
	if err == nil && head == [2]byte{0x1f, 0x8b} {
		head, r, err = sniff(&unzipper{zipped: r})
	}
	if err != nil {
		return nil, err
	}
	if limit > 0 {
		r = &limited{r: r, limit: limit, left: limit}
	}
	// JSON begins with an ASCII character, so without a BOM a zero byte gives UTF-16 away.
	switch {
	case head == [2]byte{0xff, 0xfe}, head[0] != 0 && head[1] == 0:
		return fromUTF16(r, unicode.LittleEndian), nil
	case head == [2]byte{0xfe, 0xff}, head[0] == 0 && head[1] != 0:
		return fromUTF16(r, unicode.BigEndian), nil
	}
	return r, nil
}

func fromUTF16(r io.Reader, order unicode.Endianness) io.Reader {
	return transform.NewReader(r, unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder())
}

// sniff returns r's first two bytes, or zeros, and a reader of all of r.
func sniff(r io.Reader) (head [2]byte, all io.Reader, err error) {
	first, err := io.ReadAll(io.LimitReader(r, int64(len(head))))
	if len(first) < len(head) {
		return head, bytes.NewReader(first), err
	}
	return [2]byte(first), io.MultiReader(bytes.NewReader(first), r), err
}

// unzipper says that it is gzip that failed: a bare "unexpected EOF" names no cause.
type unzipper struct {
	zipped io.Reader
	gzip   *gzip.Reader
}

func (u *unzipper) Read(p []byte) (n int, err error) {
	if u.gzip == nil {
		u.gzip, err = gzip.NewReader(u.zipped)
	}
	if err == nil {
		n, err = u.gzip.Read(p)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("reading gzip: %w", err)
	}
	return n, err
}

type limited struct {
	r           io.Reader
	limit, left int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if int64(n) > l.left {
		n, err = int(l.left), fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, l.limit)
	}
	l.left -= int64(n)
	return n, err
}
