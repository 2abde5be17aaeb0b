package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"
)

// maxMessageBytes limits a message in either direction. It has room for the
// largest file, which a result holds twice.
const maxMessageBytes = 128 << 20

// eachLine calls fn with each line that is not blank, until the input ends. Of
// a line over the limit it gives only the end, where the server puts the id.
func eachLine(r io.Reader, limit int, fn func(line []byte, whole bool)) {
	const tail = 256
	reader := bufio.NewReaderSize(r, 64<<10)
	var line []byte
	for whole := true; ; {
		piece, err := reader.ReadSlice('\n')
		line = append(line, bytes.TrimSuffix(piece, []byte("\n"))...)
		if whole = whole && len(line) <= limit; !whole {
			line = bytes.Clone(line[max(0, len(line)-tail):])
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if len(bytes.TrimSpace(line)) > 0 {
			fn(line, whole)
		}
		if line, whole = nil, true; err != nil {
			return
		}
	}
}

// lineWriter keeps messages from several goroutines apart.
type lineWriter struct {
	mu sync.Mutex
	to io.Writer
}

// write ignores a reader that has gone: its end of the conversation closes too.
func (w *lineWriter) write(line []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.to.Write(append(line, '\n'))
}
