package schemas

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
	unitLen       = len(`\u0000`)
)

// escapeLen returns the length of the escape that text begins with, or 0.
func escapeLen(text []byte) int {
	if len(text) > 1 && strings.IndexByte(escapeLetters, text[1]) >= 0 {
		return 2
	}
	if _, ok := codeUnit(text); ok {
		return unitLen
	}
	return 0
}

// codeUnit reads the \u escape that text begins with.
func codeUnit(text []byte) (rune, bool) {
	if len(text) < unitLen || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var unit [2]byte
	_, err := hex.Decode(unit[:], text[2:unitLen])
	return rune(unit[0])<<8 | rune(unit[1]), err == nil
}

// unescape resolves the escapes of a string that the scanner has checked. A
// lone surrogate becomes U+FFFD. Without escapes, it returns text itself.
func unescape(text []byte) []byte {
	i := bytes.IndexByte(text, '\\')
	if i < 0 {
		return text
	}
	out := make([]byte, 0, len(text))
	for ; i >= 0; i = bytes.IndexByte(text, '\\') {
		r, n := escaped(text[i:])
		out = utf8.AppendRune(append(out, text[:i]...), r)
		text = text[i+n:]
	}
	return append(out, text...)
}

func escaped(text []byte) (r rune, length int) {
	r, ok := codeUnit(text)
	if !ok {
		return rune(escapedBytes[strings.IndexByte(escapeLetters, text[1])]), 2
	}
	if !utf16.IsSurrogate(r) {
		return r, unitLen
	}
	low, _ := codeUnit(text[unitLen:])
	if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
		return pair, 2 * unitLen
	}
	return utf8.RuneError, unitLen
}

// validUTF8 replaces each byte that is not UTF-8 by U+FFFD, as encoding/json does.
func validUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.Map(func(r rune) rune { return r }, text)
}
