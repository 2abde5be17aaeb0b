package seal

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A sealed name is "~", and then for each piece its AES-SIV in base64url and a
// dot. A piece ends with its separator, and is bound to the one before. So two
// sealed names begin alike for just as many whole pieces as the real ones do.
const (
	separators = "/:."
	// maxPieces bounds the growth of a name. The last piece takes all that is left.
	maxPieces = 16
	mark      = "~"
	pieceEnd  = "."
	tagBytes  = 16
	wildcard  = "*"
)

var (
	encoding = base64.RawURLEncoding.Strict()
	// Sealed finds what may be a sealed name in text.
	Sealed = regexp.MustCompile(`~(?:[A-Za-z0-9_-]{23,}\.)+`)

	errPrefixEnd   = errors.New(`with secret.names, a prefix must end in "/", ":" or ".", since names are sealed piece by piece`)
	errPrefixDepth = fmt.Errorf(`with secret.names, a prefix may have at most %d of "/", ":" and "."`, maxPieces-1)
)

// Name seals a key or a source, so that its prefixes still match. Empty stays empty.
func (k *Key) Name(name string) string { return k.seal(name, maxPieces) }

// Text seals in one piece what is never matched by prefix.
func (k *Key) Text(text string) string { return k.seal(text, 1) }

// Pattern seals a trust event's source, which is exact or a prefix and "*".
func (k *Key) Pattern(pattern string) string {
	if prefix, wild := strings.CutSuffix(pattern, wildcard); wild {
		return k.Name(prefix) + wildcard
	}
	return k.Name(pattern)
}

func (k *Key) seal(name string, pieces int) string {
	if !k.HidesNames() || name == "" {
		return name
	}
	out := append(make([]byte, 0, 128), mark...)
	for before := []byte(nil); name != ""; pieces-- {
		n := strings.IndexAny(name, separators) + 1
		if n == 0 || pieces == 1 {
			n = len(name)
		}
		piece := must(k.names.EncryptDeterministically([]byte(name[:n]), before))
		out = append(encoding.AppendEncode(out, piece), pieceEnd...)
		name, before = name[n:], piece[:tagBytes]
	}
	return string(out)
}

// Open undoes Name, Text or Pattern. What this key did not seal comes back as it is, and not ok.
func (k *Key) Open(sealed string) (name string, ok bool) {
	body, wild := strings.CutSuffix(sealed, wildcard)
	body, marked := strings.CutPrefix(body, mark)
	if k == nil || !marked || !strings.HasSuffix(body, pieceEnd) {
		return sealed, false
	}
	var out, before []byte
	for text := range strings.SplitSeq(strings.TrimSuffix(body, pieceEnd), pieceEnd) {
		piece, err := encoding.DecodeString(text)
		if err != nil {
			return sealed, false
		}
		plain, err := k.names.DecryptDeterministically(piece, before)
		if err != nil {
			return sealed, false
		}
		out, before = append(out, plain...), piece[:tagBytes]
	}
	if wild {
		out = append(out, wildcard...)
	}
	return string(out), true
}

// checkPrefix refuses a prefix that would silently match less once it is sealed.
func checkPrefix(prefix string) error {
	count := 0
	for _, separator := range separators {
		count += strings.Count(prefix, string(separator))
	}
	switch {
	case prefix != "" && !strings.ContainsAny(prefix[len(prefix)-1:], separators):
		return errPrefixEnd
	case count >= maxPieces:
		return errPrefixDepth
	default:
		return nil
	}
}
