package packed

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// maxKey keeps a struct's count of fields within the two forms that put writes.
const maxKey = 255

type field struct {
	*codec
	key    uint64
	offset uintptr
	// omit is nil for a field that is always written.
	omit func(unsafe.Pointer) bool
}

// fieldsOf lists the stored fields of t. Those of an embedded struct with no tag count as t's own.
func fieldsOf(t reflect.Type, base uintptr) (fields []field, array bool) {
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("cbor"), ",")
		key, err := strconv.ParseUint(name, 10, 64)
		switch {
		case f.Name == "_":
			array = options == "toarray"
		case name == "-":
		case f.Anonymous && name == "":
			inner, _ := fieldsOf(f.Type, base+f.Offset)
			fields = append(fields, inner...)
		case err == nil && key <= maxKey:
			stored := field{codec: codecOf(f.Type), key: key, offset: base + f.Offset}
			if strings.HasSuffix(options, "omitempty") {
				stored.omit = stored.empty
			} else if strings.HasSuffix(options, "omitzero") {
				stored.omit = stored.zero
			}
			fields = append(fields, stored)
		case array:
			fields = append(fields, field{codec: codecOf(f.Type), offset: base + f.Offset})
		default:
			panic(fmt.Sprintf("packed needs a number for %s.%s", t, f.Name))
		}
	}
	return fields, array
}

func structure(t reflect.Type) *codec {
	fields, array := fieldsOf(t, 0)
	zero := func(p unsafe.Pointer) bool {
		for i := range fields {
			if !fields[i].zero(unsafe.Add(p, fields[i].offset)) {
				return false
			}
		}
		return true
	}
	c := &codec{zero: zero, empty: zero}
	if array {
		c.put, c.get = asArray(fields)
	} else {
		c.put, c.get = asMap(t, fields)
	}
	return c
}

func asArray(fields []field) (put func([]byte, unsafe.Pointer) []byte, get func(*reader, unsafe.Pointer)) {
	put = func(out []byte, p unsafe.Pointer) []byte {
		out = appendHead(out, majorArray, uint64(len(fields)))
		for i := range fields {
			out = fields[i].put(out, unsafe.Add(p, fields[i].offset))
		}
		return out
	}
	// A shorter array is from before the later fields were added.
	get = func(r *reader, p unsafe.Pointer) {
		n := r.count(majorArray)
		if n > len(fields) {
			r.fail()
			return
		}
		for i := range n {
			fields[i].get(r, unsafe.Add(p, fields[i].offset))
		}
	}
	return put, get
}

func asMap(t reflect.Type, fields []field) (put func([]byte, unsafe.Pointer) []byte, get func(*reader, unsafe.Pointer)) {
	var byKey [maxKey + 1]*field
	for i := range fields {
		if byKey[fields[i].key] != nil {
			panic(fmt.Sprintf("two fields of %s have the number %d", t, fields[i].key))
		}
		byKey[fields[i].key] = &fields[i]
	}
	put = func(out []byte, p unsafe.Pointer) []byte {
		head, n := len(out), 0
		out = append(out, 0)
		for i := range fields {
			f := &fields[i]
			if value := unsafe.Add(p, f.offset); f.omit == nil || !f.omit(value) {
				out, n = f.put(appendHead(out, majorUint, f.key), value), n+1
			}
		}
		if n < oneByte {
			out[head] = majorMap | byte(n)
			return out
		}
		out[head] = majorMap | oneByte
		return slices.Insert(out, head+1, byte(n))
	}
	get = func(r *reader, p unsafe.Pointer) {
		for range r.count(majorMap) {
			if key := r.expect(majorUint); key <= maxKey && byKey[key] != nil {
				byKey[key].get(r, unsafe.Add(p, byKey[key].offset))
			} else {
				r.skip()
			}
		}
	}
	return put, get
}
