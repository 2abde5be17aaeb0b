package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/memvigil/memvigil/internal/feeds"
)

// setupError is a fault that a person must fix.
type setupError string

func (e setupError) Error() string { return string(e) }

func setupErrorf(format string, args ...any) error { return setupError(fmt.Sprintf(format, args...)) }

// missingError is a table that does not exist.
type missingError struct{ error }

func (e missingError) Unwrap() error { return e.error }

// gapError says why changes may have been missed. It is the gap event's reason.
type gapError string

func (e gapError) Error() string { return "changes may have been missed: " + string(e) }

func (e gapError) reason() string { return string(e) }

// These leave the stream running. The last three are also the kinds of postgres.intended.
const (
	gapScanFailed  gapError = "scan_failed"
	gapRewritten   gapError = "table_rewritten"
	gapWriteHook   gapError = "write_hook"
	gapRowSecurity gapError = "row_security"
	gapSameName    gapError = "same_name"
	gapSearchPath  gapError = "search_path"
)

const (
	gapAcksTrimmed    gapError = "acks_trimmed"
	gapCheckpointLost gapError = "checkpoint_lost"
	gapConfigChanged  gapError = "config_changed"
	gapRestored       gapError = "database_restored"
	gapSlotLost       gapError = "slot_lost"
	gapSlotAdvanced   gapError = "slot_advanced"
	gapTableChanged   gapError = "table_changed"
	gapValueLost      gapError = "large_value_overwritten"
)

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

const (
	stateNoPrivilege = "42501"
	stateNoDatabase  = "3D000"
	stateReadOnly    = "25006"
	stateNoFreeSlot  = "53400"
	classLogin       = "28"
	classData        = "22"
)

func needsPerson(err error) bool {
	_, setup := errors.AsType[setupError](err)
	state := sqlState(err)
	return setup || errors.Is(err, feeds.ErrNewer) || strings.HasPrefix(state, classLogin) ||
		state == stateNoPrivilege || state == stateNoDatabase
}

// scrub drops the text of a data exception, which may quote a row.
func scrub(err error) error {
	if state := sqlState(err); strings.HasPrefix(state, classData) {
		return fmt.Errorf("the server could not convert a value (SQLSTATE %s); its log has the details", state)
	}
	return err
}
