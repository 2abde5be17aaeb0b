// Package packed reads and writes the CBOR of the detector's rows. A general
// CBOR library spent a third of the detector's time on them; this one compiles
// each type once, and a test holds its bytes to that library's.
//
// It takes structs whose fields have `cbor:"N,keyasint"` tags, or that are
// `toarray`, and in them integers, booleans, strings (as bytes), slices and
// pointers. No type may contain itself.
package packed

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// ErrDamaged means that the bytes are not a value of that type.
var ErrDamaged = errors.New("not valid CBOR of the expected form")

// codec works on a pointer to a value of one type.
type codec struct {
	put func(out []byte, p unsafe.Pointer) []byte
	get func(r *reader, p unsafe.Pointer)
	// zero is Go's zero value. An empty slice that is not nil is only empty.
	zero, empty func(p unsafe.Pointer) bool
}

var codecs sync.Map

func codecOf(t reflect.Type) *codec {
	c, ok := codecs.Load(t)
	if !ok {
		c, _ = codecs.LoadOrStore(t, compile(t))
	}
	return c.(*codec)
}

// Append adds the encoding of *v to out.
func Append[T any](out []byte, v *T) []byte {
	return codecOf(reflect.TypeFor[T]()).put(out, unsafe.Pointer(v))
}

// Decode reads data into the zero value *v, and skips fields that it lacks.
// The strings of v share one copy of data.
func Decode[T any](data []byte, v *T) error {
	r := reader{rest: string(data)}
	if codecOf(reflect.TypeFor[T]()).get(&r, unsafe.Pointer(v)); r.bad || r.rest != "" {
		return ErrDamaged
	}
	return nil
}

func compile(t reflect.Type) *codec {
	switch t.Kind() {
	case reflect.Bool:
		return scalar(appendBool, (*reader).bool)
	case reflect.Uint8:
		return unsigned[uint8]()
	case reflect.Uint64:
		return unsigned[uint64]()
	case reflect.Int:
		return signed[int]()
	case reflect.Int32:
		return signed[int32]()
	case reflect.Int64:
		return signed[int64]()
	case reflect.String:
		return scalar(appendBytes[string], (*reader).bytes)
	case reflect.Pointer:
		return pointer(t.Elem())
	case reflect.Slice:
		return slice(t)
	case reflect.Struct:
		return structure(t)
	default:
		panic(fmt.Sprintf("packed cannot store a %s", t))
	}
}

func scalar[T comparable](put func([]byte, T) []byte, get func(*reader) T) *codec {
	zero := func(p unsafe.Pointer) bool { return *(*T)(p) == *new(T) }
	return &codec{
		put:  func(out []byte, p unsafe.Pointer) []byte { return put(out, *(*T)(p)) },
		get:  func(r *reader, p unsafe.Pointer) { *(*T)(p) = get(r) },
		zero: zero, empty: zero,
	}
}

func unsigned[T uint8 | uint64]() *codec {
	return scalar(
		func(out []byte, n T) []byte { return appendHead(out, majorUint, uint64(n)) },
		func(r *reader) T { return T(r.expect(majorUint)) })
}

func signed[T int | int32 | int64]() *codec {
	return scalar(
		func(out []byte, n T) []byte { return appendInt(out, int64(n)) },
		func(r *reader) T { return T(r.int()) })
}

func pointer(to reflect.Type) *codec {
	target := codecOf(to)
	isNil := func(p unsafe.Pointer) bool { return *(*unsafe.Pointer)(p) == nil }
	return &codec{
		put: func(out []byte, p unsafe.Pointer) []byte {
			if isNil(p) {
				return append(out, null)
			}
			return target.put(out, *(*unsafe.Pointer)(p))
		},
		get: func(r *reader, p unsafe.Pointer) {
			if !r.null() {
				*(*unsafe.Pointer)(p) = reflect.New(to).UnsafePointer()
				target.get(r, *(*unsafe.Pointer)(p))
			}
		},
		zero: isNil, empty: isNil,
	}
}

func slice(t reflect.Type) *codec {
	// Every slice has the layout of a slice of bytes.
	header := func(p unsafe.Pointer) []byte { return *(*[]byte)(p) }
	item, size, raw := codecOf(t.Elem()), int(t.Elem().Size()), t.Elem().Kind() == reflect.Uint8
	at := func(p unsafe.Pointer, i int) unsafe.Pointer { return unsafe.Add(*(*unsafe.Pointer)(p), i*size) }
	return &codec{
		put: func(out []byte, p unsafe.Pointer) []byte {
			switch {
			case header(p) == nil:
				return append(out, null)
			case raw:
				return appendBytes(out, header(p))
			}
			out = appendHead(out, majorArray, uint64(len(header(p))))
			for i := range len(header(p)) {
				out = item.put(out, at(p, i))
			}
			return out
		},
		get: func(r *reader, p unsafe.Pointer) {
			switch {
			case r.null():
			case raw:
				*(*[]byte)(p) = []byte(r.bytes())
			default:
				n, v := r.count(majorArray), reflect.NewAt(t, p).Elem()
				v.Grow(max(n, 1))
				v.SetLen(n)
				for i := range n {
					item.get(r, at(p, i))
				}
			}
		},
		zero:  func(p unsafe.Pointer) bool { return header(p) == nil },
		empty: func(p unsafe.Pointer) bool { return len(header(p)) == 0 },
	}
}
