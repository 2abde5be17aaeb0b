package score

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A static binary may run where there are no zone files.

	"github.com/memvigil/memvigil/schemas"
)

const day = 24 * time.Hour

var (
	timeOfDay = regexp.MustCompile(`^(?:t|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?: ?([ap])\.?m\.?)? ?(.*)$`)
	offset    = regexp.MustCompile(`^(?:utc|gmt)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?(?: utc)?$`)
	// serial is a spreadsheet's count of days, in the years 1982 to 2091.
	serial = regexp.MustCompile(`^[3-6]\d{4}([.,]\d+)?$`)
	unix   = regexp.MustCompile(`^\d{10,19}(\.\d+)?$`)

	serialZero = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
)

// parse also returns how much later the time may be, for what it leaves unsaid. zone is nil if the row has none.
func (c *clock) parse(text string, zone *time.Location) (_ schemas.Time, vague time.Duration, err error) {
	var wall time.Time
	switch text = tidy(text); {
	case unix.MatchString(text):
		at, err := schemas.ParseTime(text)
		return at, time.Second, err
	case serial.MatchString(text):
		days, _ := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
		if wall, vague = serialZero.Add(time.Duration(days*float64(day))).Round(time.Second), time.Second; days == math.Trunc(days) {
			vague = day
		}
	default:
		var own string
		if wall, vague, own, err = c.wall(text); err == nil && own != "" {
			if zone = fixedZone(own); zone == nil {
				err = errors.New(`ends with what is not a zone: use Z or an offset such as +02:00, or name it in a column "zone"`)
			}
		}
	}
	if err != nil {
		return 0, 0, err
	}
	if zone == nil {
		c.zoneless++
		return schemas.TimeOf(wall), vague, nil
	}
	at, err := inZone(wall, zone)
	return schemas.TimeOf(at), vague, err
}

// wall reads a date and time as if in UTC, and returns the text of its zone.
func (c *clock) wall(text string) (wall time.Time, vague time.Duration, zone string, err error) {
	d, rest, err := c.date(text)
	if err != nil {
		return wall, 0, "", err
	}
	if wall = time.Date(d.year, time.Month(d.month), d.day, 0, 0, 0, 0, time.UTC); wall.Day() != d.day || int(wall.Month()) != d.month || d.year <= 1970 {
		return wall, 0, "", errors.New("is not a day of the calendar after 1970")
	}
	if rest == "" {
		return wall, day, "", nil
	}
	m := timeOfDay.FindStringSubmatch(rest)
	if m == nil {
		return wall, 0, "", errForm
	}
	hour, minute, second := number(m[1]), number(m[2]), number(m[3])
	if hour > 23 || minute > 59 || second > 59 || (m[5] != "" && hour > 12) {
		return wall, 0, "", errors.New("is not a time of day")
	}
	switch m[5] {
	case "a":
		hour %= 12
	case "p":
		hour = hour%12 + 12
	}
	if vague = time.Second; m[3] == "" {
		vague = time.Minute
	}
	return time.Date(d.year, wall.Month(), d.day, hour, minute, second, number((m[4] + "000000000")[:9]), time.UTC), vague, m[6], nil
}

// fixedZone returns nil for anything but UTC or an offset.
func fixedZone(text string) *time.Location {
	if text == "z" || text == "utc" || text == "gmt" {
		return time.UTC
	}
	m := offset.FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	return time.FixedZone("", number(m[1]+"1")*(number(m[2])*3600+number(m[3])*60))
}

// zoneOf refuses abbreviations, of which many name several zones.
func zoneOf(text string) (*time.Location, error) {
	if zone := fixedZone(tidy(text)); zone != nil || text == "" {
		return zone, nil
	}
	if zone, err := time.LoadLocation(text); err == nil && strings.Contains(text, "/") {
		return zone, nil
	}
	return nil, errors.New("is not a zone: write it as UTC, +02:00 or Europe/Lisbon")
}

// inZone refuses a time that a change of the clocks skips or repeats.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, near := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, east := near.In(zone).Zone()
		at := wall.Add(-time.Duration(east) * time.Second)
		if _, then := at.In(zone).Zone(); then == east && (found == nil || !found[0].Equal(at)) {
			found = append(found, at)
		}
	}
	if len(found) != 1 {
		return wall, errors.New("is skipped or repeated when the clocks change in its zone: add its offset, such as +02:00")
	}
	return found[0], nil
}
