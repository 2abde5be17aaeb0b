package rest

// WithVectors gives a Rest its vectors: each is the Of a vector's row, or of
// its one column. If they are not known, any that it had no longer count.
func WithVectors(data []byte, vectors [][]byte, known bool) ([]byte, error) {
	r, err := Decode(data)
	if err != nil {
		return nil, err
	}
	r.Apart, r.VectorsKnown, r.Vectors = true, known, nil
	for _, vector := range vectors {
		row, err := Decode(vector)
		if err != nil {
			return nil, err
		}
		r.Vectors = append(r.Vectors, row.Columns)
	}
	return r.Encode()
}

// SameBut reports whether two Rests differ in nothing but one column.
func SameBut(a, b []byte, column string) bool {
	without := func(data []byte) string {
		r, err := Decode(data)
		if err != nil {
			return string(data)
		}
		delete(r.Columns, column)
		data, _ = r.Encode()
		return string(data)
	}
	return without(a) == without(b)
}
