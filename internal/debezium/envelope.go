package debezium

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

// Debezium's operations.
const (
	opCreate   = "c"
	opUpdate   = "u"
	opDelete   = "d"
	opRead     = "r"
	opTruncate = "t"
	opMessage  = "m"
)

var (
	errNoEnvelope = setupError{errors.New("it is no Debezium change; with ExtractNewRecordState, set add.fields to " +
		"op,ts_ms,source.sequence,source.txId,source.ts_us,source.snapshot")}
	errNoPosition = setupError{errors.New("it lacks source.sequence, source.txId or source.ts_ms, which Debezium's Postgres connector sends; " +
		"with ExtractNewRecordState, name them in add.fields")}
)

// envelope is one record of the table's topic.
type envelope struct {
	op            string
	before, after map[string]any
	// row is the schema of those two, or nil.
	row *shape
	// flat means that ExtractNewRecordState has been at it.
	flat bool
	// snapshot is source.snapshot as text.
	snapshot string
	// previous is the LSN of the commit before this change's, or zero if the
	// connector has streamed none yet. lsn is the change's own.
	previous, lsn int64
	txID          int64
	// order counts the table's records in the transaction, if there are markers.
	order int64
	// committed is by the database's clock, and sent by the connector's.
	committed, sent schemas.Time
}

// open takes the fields of a whole envelope, or of a flattened row.
func open(fields map[string]any, s *shape) (*envelope, error) {
	e := &envelope{before: object(fields["before"]), after: object(fields["after"]), row: s.field("after")}
	source, transaction := object(fields["source"]), object(fields["transaction"])
	if e.flat = fields["__op"] != nil; e.flat {
		e.before, e.after, e.row = nil, fields, s
		source, transaction, fields = under(fields, "__source_"), under(fields, "__transaction_"), under(fields, "__")
		if fields["op"] == opDelete {
			e.before, e.after = e.after, nil
		}
		if _, ok := source["snapshot"]; !ok {
			return nil, errNoEnvelope
		}
	}
	if e.op = text(fields["op"]); source == nil || e.op == "" {
		return nil, errNoEnvelope
	}
	if !slices.Contains([]string{opCreate, opUpdate, opDelete, opRead, opTruncate, opMessage}, e.op) {
		return nil, errors.New("its op is none of c, u, d, r, t and m")
	}
	if e.snapshot = text(source["snapshot"]); source["snapshot"] == true {
		e.snapshot = "true"
	}
	// Some connectors mark a snapshot's rows as creations.
	if e.op == opCreate && e.snapshot != "" && e.snapshot != "false" {
		e.op = opRead
	}
	e.order, _ = integer(transaction["data_collection_order"])
	e.committed, e.sent = timeOf(source), cmp.Or(timeOf(fields), timeOf(source))
	if e.op == opMessage {
		return e, nil
	}
	return e, e.place(source)
}

func (e *envelope) place(source map[string]any) error {
	var sequence []any
	if json.Unmarshal([]byte(text(source["sequence"])), &sequence) != nil || len(sequence) != 2 || e.committed <= 0 {
		return errNoPosition
	}
	var hasLSN, hasID bool
	e.previous, _ = integer(sequence[0])
	e.lsn, hasLSN = integer(sequence[1])
	e.txID, hasID = integer(source["txId"])
	if e.op != opRead && (!hasLSN || !hasID) {
		return errNoPosition
	}
	return nil
}

// position orders the changes of one key. The connector's first transaction has no
// commit before it, and its own LSN lies after the key's earlier commits and before its own.
func (e *envelope) position() []int64 {
	if e.incremental() {
		return []int64{cmp.Or(e.previous, e.lsn), 0}
	}
	return []int64{cmp.Or(e.previous, e.lsn), e.lsn}
}

func (e *envelope) incremental() bool { return e.op == opRead && e.snapshot == "incremental" }

func under(fields map[string]any, prefix string) map[string]any {
	inner := map[string]any{}
	for name, value := range fields {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			inner[rest] = value
		}
	}
	return inner
}

func timeOf(fields map[string]any) schemas.Time {
	if us, ok := integer(fields["ts_us"]); ok {
		return schemas.Time(us)
	}
	ms, _ := integer(fields["ts_ms"])
	return schemas.Time(ms * 1000)
}
