package seal

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/topology"
)

// ForOutsider is for a reader of the topics that has no configuration. With a
// key file, it returns t with a log that opens names. hidden reports whether
// names are sealed in what that log returns. It reads only the seal topic.
func ForOutsider(ctx context.Context, t topology.Topology, keyFile string) (_ topology.Topology, hidden bool, _ error) {
	record, err := firstRecord(ctx, t.Log, t.Name(topology.Seal))
	if err != nil {
		return t, false, err
	}
	var begun binding
	switch {
	case record == nil:
		return t, false, fmt.Errorf("%s does not say yet whether names are sealed; start memvigil first", t.Name(topology.Seal))
	case json.Unmarshal(record.Value, &begun) != nil || begun.Format < 1 || begun.Format > format:
		return t, false, fmt.Errorf("%w: this version cannot read the first record of %s", ErrMismatch, t.Name(topology.Seal))
	case keyFile == "":
		return t, begun.Names, nil
	}
	key, err := Load(&config.Secret{KeyFile: keyFile, Names: begun.Names})
	if err == nil && key.binding() != begun {
		err = fmt.Errorf("%w: it was begun with %s, and %s has the key %q", ErrMismatch, begun, keyFile, key.Fingerprint())
	}
	return key.ForReconciler(t), false, err
}
