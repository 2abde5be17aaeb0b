package postgres

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// valueType says how a column's text form becomes JSON.
type valueType struct {
	// base is the type under any domains.
	base     uint32
	baseName string
	vector   bool
	// element and delimiter are set for an array.
	element   *valueType
	delimiter byte
}

func describeType(ctx context.Context, conn *pgx.Conn, oid uint32) (valueType, error) {
	var (
		v              = valueType{base: oid}
		under, element uint32
	)
	err := conn.QueryRow(ctx, `SELECT typbasetype, CASE WHEN typoutput = 'array_out'::regproc THEN typelem ELSE 0 END,
		typdelim, typtype = 'b' AND typname IN ('vector', 'halfvec'), format_type(oid, -1) FROM pg_type WHERE oid = $1`, oid).
		Scan(&under, &element, &v.delimiter, &v.vector, &v.baseName)
	switch {
	case err != nil:
		return v, err
	case under != 0:
		return describeType(ctx, conn, under)
	case element != 0:
		item, err := describeType(ctx, conn, element)
		v.element = &item
		return v, err
	default:
		return v, nil
	}
}

// appendJSON appends the JSON for a value's text form. Nil is NULL.
func (v *valueType) appendJSON(out, text []byte) []byte {
	switch {
	case text == nil:
		return append(out, "null"...)
	case v.vector:
		return appendVector(out, text)
	case v.element != nil && text[0] == '{':
		// An array with other bounds than the default starts with them, and
		// stays a string, so that moving the bounds is a change.
		return v.appendArray(out, text)
	}
	switch v.base {
	case pgtype.JSONOID, pgtype.JSONBOID:
		return append(out, text...)
	case pgtype.BoolOID:
		return strconv.AppendBool(out, text[0] == 't')
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.NumericOID:
		return appendNumber(out, text, 0)
	case pgtype.Float4OID:
		return appendNumber(out, text, 32)
	case pgtype.Float8OID:
		return appendNumber(out, text, 64)
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return appendString(out, rfc3339(text))
	case pgtype.ByteaOID:
		raw, _ := hex.AppendDecode(nil, text[len(`\x`):])
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), raw), '"')
	default:
		return appendString(out, text)
	}
}

func appendNumber(out, text []byte, floatBits int) []byte {
	if last := text[len(text)-1]; last < '0' || last > '9' {
		return appendString(out, text) // NaN or Infinity
	}
	// Postgres prints some large floats with more digits than Go, Python and
	// JavaScript do: 1e23 as 9.999999999999999e+22.
	if floatBits != 0 && bytes.IndexByte(text, '+') >= 0 {
		if f, err := strconv.ParseFloat(string(text), floatBits); err == nil {
			return strconv.AppendFloat(out, f, 'e', -1, floatBits)
		}
	}
	return append(out, text...)
}

func appendVector(out, text []byte) []byte {
	if len(text) < len("[0]") || text[0] != '[' {
		return appendString(out, text)
	}
	if bytes.IndexByte(text, '+') < 0 {
		return append(out, text...)
	}
	separator := byte('[')
	for item := range bytes.SplitSeq(text[1:len(text)-1], []byte(",")) {
		out = appendNumber(append(out, separator), item, 32)
		separator = ','
	}
	return append(out, ']')
}

// rfc3339 respells a timestamp printed in ISO style and UTC.
func rfc3339(text []byte) []byte {
	out := bytes.Replace(text, []byte(" "), []byte("T"), 1)
	if stem, zoned := bytes.CutSuffix(out, []byte("+00")); zoned {
		return append(stem, 'Z')
	}
	return out
}

func appendString(out, text []byte) []byte {
	const digits = "0123456789abcdef"
	out = append(out, '"')
	start := 0
	for i, b := range text {
		if b < ' ' || b == '"' || b == '\\' {
			out = append(append(out, text[start:i]...), '\\', 'u', '0', '0', digits[b>>4], digits[b&0xf])
			start = i + 1
		}
	}
	return append(append(out, text[start:]...), '"')
}

func (v *valueType) appendArray(out, text []byte) []byte {
	for len(text) > 0 {
		switch text[0] {
		case '{':
			out, text = append(out, '['), text[1:]
		case '}':
			out, text = append(out, ']'), text[1:]
		case v.delimiter:
			out, text = append(out, ','), text[1:]
		default:
			var item []byte
			item, text = cutElement(text, v.delimiter)
			out = v.element.appendJSON(out, item)
		}
	}
	return out
}

// cutElement takes one element off the front of an array's text. Nil is NULL.
func cutElement(text []byte, delimiter byte) (item, rest []byte) {
	if text[0] != '"' {
		end := bytes.IndexAny(text, string([]byte{delimiter, '}'}))
		if string(text[:end]) == "NULL" {
			return nil, text[end:]
		}
		return text[:end], text[end:]
	}
	item = []byte{}
	i := 1
	for ; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
		item = append(item, text[i])
	}
	return item, text[i+1:]
}
