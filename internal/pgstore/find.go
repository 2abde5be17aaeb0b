package pgstore

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/schemas"
)

// values are a row's text forms by column name. Nil is NULL.
type values = map[string][]byte

// row is a row of the watched table or of a dependent one.
type row struct {
	table  *relation
	values values
	// place is "tableoid ctid". It holds while the row is locked, or in one snapshot.
	place string
	// age is how many transactions began between the row's writer and this one.
	age  int64
	mark mark
	// parents are the rows of the same target that this one refers to.
	parents []*row
	// blocked is why deleting the row would touch, or be stopped by, another.
	blocked error
}

// target is one key in one transaction.
type target struct {
	connector.Change
	result connector.Result
	// parts are nil if the table cannot have the key.
	parts [][]byte
	// row is the table's, and dependents are its, parents first, unless unknown says why not.
	row        *row
	dependents []*row
	unknown    error
	// aside is the side table's entry, if the table has no row.
	aside *kept
	plan  plan
}

func placeSQL(alias string) string {
	return fmt.Sprintf("concat(%s.tableoid, ' ', %[1]s.ctid)", alias)
}

// rowSQL is what newRow reads. A table's rewrite gives all its rows a new xmin, which then says nothing.
func rowSQL(r *relation) string {
	return placeSQL("d") + ", CASE WHEN d.xmin <> (SELECT xmin FROM pg_class WHERE oid = d.tableoid) THEN age(d.xmin) END, " +
		columnList("d.", r.columns)
}

func newRow(table *relation, cells [][]byte) *row {
	r := &row{table: table, place: string(cells[0]), age: ageUnknown, values: make(values, len(table.columns))}
	if age, err := strconv.ParseInt(string(cells[1]), 10, 64); err == nil && age > -maxLead {
		r.age = age
	}
	for i, name := range table.columns {
		r.values[name] = bytes.Clone(cells[2+i])
	}
	return r
}

func same(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

// spell keeps the keys that Postgres takes and prints back alike. It runs
// outside the transaction, which a key of the wrong type would end.
func (se *session) spell(ctx context.Context, targets []*target) error {
	var (
		statements []statement
		types      = se.KeyTypes()
		sql        = "SELECT " + placeholders(0, len(types))
	)
	for _, t := range targets {
		t.parts = nil
		if parts := se.KeyParts(t.Key); parts != nil {
			statements = append(statements, statement{sql: sql, params: parts, types: types, row: func(cells [][]byte) {
				if slices.EqualFunc(cells, parts, same) {
					t.parts = parts
				}
			}})
		}
	}
	for len(statements) > 0 {
		done, err := se.pipeline(ctx, statements)
		if err == nil || !refused(explain(err, se.main)) {
			return explain(err, se.main)
		}
		statements = statements[min(done+1, len(statements)):]
	}
	return nil
}

func placeholders(after, count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = "$" + strconv.Itoa(after+i+1)
	}
	return strings.Join(names, ", ")
}

// find reads the targets' rows, and locks them in the order given if the session writes.
func (se *session) find(ctx context.Context, targets []*target) error {
	_, condition := se.Unique()
	sql := fmt.Sprintf("SELECT %s FROM %s d WHERE %s", rowSQL(se.main), se.main.only, condition)
	var statements []statement
	if se.writing {
		// age() counts from our own id only if we have one by then.
		sql, statements = sql+" FOR UPDATE", []statement{{sql: "SELECT pg_current_xact_id()"}}
	}
	for _, t := range targets {
		if t.row = nil; t.parts == nil {
			continue
		}
		statements = append(statements, statement{sql: sql, params: t.parts, types: se.KeyTypes(), row: func(cells [][]byte) {
			// The index may take two spellings as equal, or cover only some of the key.
			if r := newRow(se.main, cells); slices.EqualFunc(se.cfg.Key, t.parts, func(name string, part []byte) bool { return same(r.values[name], part) }) {
				t.row = r
			}
		}})
	}
	return se.run(ctx, statements...)
}

// look finds what each key holds, in the table or else set aside.
func (se *session) look(ctx context.Context, targets []*target) error {
	if err := se.find(ctx, targets); err != nil {
		return err
	}
	for _, t := range targets {
		if digest, ok := strings.CutPrefix(t.Key, postgres.UnusablePrefix); ok && t.row == nil {
			if _, err := schemas.ParseHash(digest); err == nil {
				t.result.Err = refusef("the key stands for one that is empty, NULL, too long or not UTF-8; mend that row by hand")
			}
		}
	}
	return se.findAsides(ctx, those(targets, func(t *target) bool { return t.row == nil && t.parts != nil }))
}

// those are the targets that pass the test and have not been refused.
func those(targets []*target, test func(*target) bool) []*target {
	return slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return t.result.Err != nil || !test(t) })
}

func unrefused(targets []*target) []*target {
	return those(targets, func(*target) bool { return true })
}

func inTable(t *target) bool { return t.row != nil }

// held is the row that the key holds, or nil.
func (t *target) held() values {
	switch {
	case t.row != nil:
		return t.row.values
	case t.aside != nil:
		return t.aside.values
	default:
		return nil
	}
}
