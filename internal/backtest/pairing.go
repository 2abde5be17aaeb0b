package backtest

import (
	"crypto/sha256"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// maxUnpaired limits the findings of one subject that wait for their match. Past it the oldest has none.
const maxUnpaired = 4096

// pairing matches the two sides' findings of one subject after another. Those
// of the same moment are matched first, and the rest in their order.
type pairing struct {
	*run
	found *sorter
	count int64

	about [sha256.Size]byte
	// now are those of the latest moment, and waiting are earlier ones, all of one side.
	now, waiting []finding
}

type finding struct {
	*schemas.Verdict
	side    int
	encoded []byte
}

func (p *pairing) see(row sided) error {
	v, err := schemas.DecodeAs[*schemas.Verdict](row.Verdict)
	switch {
	case err != nil:
	case row.About != p.about:
		err = p.endSubject()
	case len(p.now) > 0 && p.now[0].At != v.At, len(p.now) >= maxUnpaired:
		err = p.endMoment()
	}
	if err != nil {
		return err
	}
	f := finding{v, row.Side, row.Verdict}
	p.about = row.About
	if i := slices.IndexFunc(p.now, func(other finding) bool { return other.side != f.side && alike(other, f) }); i >= 0 {
		p.now = slices.Delete(p.now, i, i+1)
	} else {
		p.now = append(p.now, f)
	}
	return nil
}

func alike(a, b finding) bool {
	return a.Reason == b.Reason && a.Severity == b.Severity && a.Withhold == b.Withhold && a.Action == b.Action
}

func (p *pairing) endMoment() (err error) {
	for len(p.now) > 0 && err == nil {
		f := p.now[0]
		p.now = p.now[1:]
		switch i := slices.IndexFunc(p.now, func(other finding) bool { return other.side != f.side }); {
		case i >= 0:
			err = p.report(f, p.now[i])
			p.now = slices.Delete(p.now, i, i+1)
		case len(p.waiting) > 0 && p.waiting[0].side != f.side:
			err = p.report(p.waiting[0], f)
			p.waiting = p.waiting[1:]
		case len(p.waiting) >= maxUnpaired:
			err = p.report(p.waiting[0])
			p.waiting = append(p.waiting[1:], f)
		default:
			p.waiting = append(p.waiting, f)
		}
	}
	return err
}

func (p *pairing) endSubject() error {
	err := p.endMoment()
	for ; len(p.waiting) > 0 && err == nil; p.waiting = p.waiting[1:] {
		err = p.report(p.waiting[0])
	}
	return err
}

// report takes one finding, or one of each side with the earlier first.
func (p *pairing) report(found ...finding) error {
	if !slices.ContainsFunc(found, func(f finding) bool { return p.has(f.At) }) {
		return nil
	}
	d := difference{Name: [...]string{baselineSide: Lost, whatIfSide: Gained}[found[0].side]}
	if len(found) > 1 {
		if d.Name = [...]string{baselineSide: Later, whatIfSide: Earlier}[found[0].side]; found[0].At == found[1].At {
			d.Name = Changed
		}
	}
	for _, f := range found {
		if f.side == whatIfSide {
			d.Ours = f.encoded
		} else {
			d.Theirs = f.encoded
		}
	}
	p.count++
	return putRow(p.found, rowKey("", int64(found[0].At), p.count), d)
}
