package schemas

import "time"

// Time is microseconds since the Unix epoch. Zero means that none was given.
type Time int64

// TimeOf converts t, dropping what is finer than a microsecond.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// Time converts t to UTC.
func (t Time) Time() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }

// String returns t in RFC 3339 form.
func (t Time) String() string { return t.Time().Format(time.RFC3339Nano) }
