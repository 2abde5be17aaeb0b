package postgres

// history checks what the server sends from before the checkpoint. A slot is
// behind after a crash of either side, and also after a restore that has since
// written past our position. Only a restore tells a different story.
type history struct {
	from progress
	// awaited is set while from.Last is still to be seen again.
	awaited bool
}

func newHistory(from progress, slotPosition lsn) history {
	return history{from: from, awaited: from.Last.LSN >= slotPosition}
}

// delivered reports whether the sink has had this commit of the table already.
func (h *history) delivered(c commit) (bool, error) {
	switch {
	case c.LSN >= h.from.Position:
		_, err := h.passed(c.LSN)
		return false, err
	case c == h.from.Last:
		h.awaited = false
		return true, nil
	case c.LSN < h.from.Last.LSN:
		return true, nil
	default:
		return false, gapRestored
	}
}

// passed reports whether the stream, at this position, is back at the checkpoint.
func (h *history) passed(position lsn) (bool, error) {
	if position < h.from.Position {
		return false, nil
	}
	if h.awaited {
		return false, gapRestored
	}
	return true, nil
}
