package ingest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/incident"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000

	orderNewest = "newest"
	orderOldest = "oldest"
	orderKey    = "key"
)

// page is the part of a listing that was asked for. With no size it is the whole.
type page struct {
	order string
	after []byte
	size  int
}

// pageOf takes a query with an order or a cursor for a page. The first of orders is the default.
func pageOf(q *query, orders ...string) (page, *refusal) {
	p := page{order: cmp.Or(q.order, orders[0])}
	switch {
	case q.order == "" && q.cursor == "":
		return p, nil
	case !slices.Contains(orders, p.order):
		return p, refuseField(http.StatusBadRequest, "order", "must be "+strings.Join(orders, " or "))
	case q.limit > maxPageSize:
		return p, refuseField(http.StatusBadRequest, "limit", fmt.Sprintf("must be at most %d for a page", maxPageSize))
	}
	if p.size = cmp.Or(q.limit, defaultPageSize); q.cursor == "" {
		return p, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(q.cursor)
	after, ok := bytes.CutPrefix(raw, []byte(p.order+":"))
	if p.after = after; err != nil || !ok || len(after) == 0 {
		return p, badCursor()
	}
	return p, nil
}

func badCursor() *refusal {
	return refuseField(http.StatusBadRequest, "cursor", `must be the "next" of a page of this route, in the same order`)
}

func (p page) cursor(after []byte) string {
	return base64.RawURLEncoding.EncodeToString(append([]byte(p.order+":"), after...))
}

func (b *book) findItems(
	ctx context.Context, inc *incident.Incident, search *incident.Search, order string, after incident.Place, limit int,
) (items []*incident.Item, places []incident.Place, err error) {
	items, err = ask(b, func(open *incident.Book) (items []*incident.Item, err error) {
		find := open.FindItems
		if order == orderNewest {
			find = open.NewestItems
		}
		items, places, err = find(ctx, inc, search, after, limit)
		return items, err
	})
	return items, places, err
}

// eachFound hands over all the items that match. each may wait for a client.
func (b *book) eachFound(ctx context.Context, inc *incident.Incident, search *incident.Search, each func([]*incident.Item) error) error {
	for after := incident.Place(nil); ; {
		items, places, err := b.findItems(ctx, inc, search, orderKey, after, bookPage)
		if err != nil || len(items) == 0 {
			return err
		}
		if after, err = places[len(places)-1], each(items); err != nil {
			return err
		}
	}
}
