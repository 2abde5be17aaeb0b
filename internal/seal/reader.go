package seal

import (
	"context"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// NamesHiddenBy returns the fingerprint of the key that seals a log's names, or "" if they are plain. It needs no key.
func NamesHiddenBy(ctx context.Context, t topology.Topology) (fingerprint string, _ error) {
	first, _, err := bindingOf(ctx, t)
	if err != nil || first == nil || !first.Names {
		return "", err
	}
	return first.Fingerprint, nil
}

// OpenMessage gives a message that was read from the bare log its real names, in place.
func (k *Key) OpenMessage(m schemas.Message) {
	if k.HidesNames() {
		k.opening().message(m)
	}
}
