package seal

import (
	"bytes"
	"errors"

	"github.com/memvigil/memvigil/streams"
)

// An encrypted record is recordMagic, the format's number, and its AES-SIV, which is bound to its topic.
const recordMagic = "mvs"

var errNewer = errors.New("a newer memvigil sealed it; upgrade this one")

func (k *Key) encrypt(topic string, r *streams.Record) {
	if len(r.Key) > 0 {
		r.Key = []byte(k.Text(string(r.Key)))
	}
	r.Value = append(append([]byte(recordMagic), format), must(k.blobs.EncryptDeterministically(r.Value, []byte(topic)))...)
}

// decrypt empties a record that the key did not seal, so that its reader skips it as unreadable.
func (k *Key) decrypt(topic string, r *streams.Record) error {
	if key, ok := k.Open(string(r.Key)); ok {
		r.Key = []byte(key)
	}
	body, ok := bytes.CutPrefix(r.Value, []byte(recordMagic))
	switch r.Value = nil; {
	case !ok || len(body) == 0:
	case body[0] > format:
		return errNewer
	default:
		r.Value, _ = k.blobs.DecryptDeterministically(body[1:], []byte(topic))
	}
	return nil
}
