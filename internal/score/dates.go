package score

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The parts of a date and time as spreadsheets write them, in lower case and with single spaces.
var (
	yearFirst  = regexp.MustCompile(`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(.*)`)
	compact    = regexp.MustCompile(`^(20\d\d)(\d\d)(\d\d)($|[t ].*)`)
	yearLast   = regexp.MustCompile(`^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)(.*)`)
	dayMonth   = regexp.MustCompile(`^(\d\d?)(?:st|nd|rd|th|\.)?[- /]([a-z]{3,9})\.?,?[- /](\d{4}|\d\d)(.*)`)
	monthDay   = regexp.MustCompile(`^([a-z]{3,9})\.?[- ](\d\d?)(?:st|nd|rd|th)?,?[- ](\d{4})(.*)`)
	weekday    = regexp.MustCompile(`^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? `)
	monthNames = strings.Fields("january february march april may june july august september october november december")
)

var errForm = errors.New("is not a time that can be read: write it as 2026-11-13 09:00:00")

type date struct{ year, month, day int }

// clock reads the times of one file, whose dates all have the day and month in one order.
type clock struct {
	// dayFirst and monthFirst are the first lines with a date that can be read only so.
	dayFirst, monthFirst int
	// guessed counts the dates that were read by those, and zoneless the times taken as UTC.
	guessed, zoneless int
}

func newClock(rows []row) *clock {
	c := &clock{}
	for i := range rows {
		for _, col := range []column{colStart, colEnd} {
			m := yearLast.FindStringSubmatch(tidy(rows[i].cells[col].text))
			switch {
			case m == nil || m[2] == ".":
			case number(m[1]) > 12 && c.dayFirst == 0:
				c.dayFirst = rows[i].line
			case number(m[3]) > 12 && c.monthFirst == 0:
				c.monthFirst = rows[i].line
			}
		}
	}
	return c
}

func (c *clock) notes() (notes []string) {
	if c.guessed > 0 && c.dayFirst > 0 {
		notes = append(notes, fmt.Sprintf("Dates are read with the day first, as on line %d.", c.dayFirst))
	} else if c.guessed > 0 {
		notes = append(notes, fmt.Sprintf("Dates are read with the month first, as on line %d.", c.monthFirst))
	}
	if c.zoneless > 0 {
		notes = append(notes, `Times without a zone are read as UTC. A column "zone" can name another.`)
	}
	return notes
}

func tidy(text string) string {
	return weekday.ReplaceAllString(strings.Join(strings.Fields(strings.ToLower(text)), " "), "")
}

// number is for digits that a pattern has matched. None are zero.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func year(digits string) int {
	if len(digits) == 2 {
		return 2000 + number(digits)
	}
	return number(digits)
}

func month(name string) int {
	for i, whole := range monthNames {
		if strings.HasPrefix(whole, name) {
			return i + 1
		}
	}
	return 0
}

// date reads the date that text begins with, and returns what follows it.
func (c *clock) date(text string) (d date, rest string, err error) {
	for _, form := range []*regexp.Regexp{yearFirst, compact} {
		if m := form.FindStringSubmatch(text); m != nil {
			return date{year(m[1]), number(m[2]), number(m[3])}, m[4], nil
		}
	}
	if m := dayMonth.FindStringSubmatch(text); m != nil && month(m[2]) > 0 {
		return date{year(m[3]), month(m[2]), number(m[1])}, m[4], nil
	}
	if m := monthDay.FindStringSubmatch(text); m != nil && month(m[1]) > 0 {
		return date{year(m[3]), month(m[1]), number(m[2])}, m[4], nil
	}
	m := yearLast.FindStringSubmatch(text)
	if m == nil {
		return d, "", errForm
	}
	if d = (date{year(m[4]), number(m[3]), number(m[1])}); m[2] != "." {
		err = c.order(&d)
	}
	return d, m[5], err
}

// order is given a date as if its day came first.
func (c *clock) order(d *date) error {
	switch {
	case d.day == d.month || min(d.day, d.month) > 12:
		return nil
	case c.dayFirst > 0 && c.monthFirst > 0:
		return fmt.Errorf("cannot be read, since line %d has the day first and line %d the month: write dates as 2026-11-13", c.dayFirst, c.monthFirst)
	case c.dayFirst == 0 && c.monthFirst == 0:
		return fmt.Errorf("is ambiguous: write %d-%02d-%02d or %[1]d-%02[3]d-%02[2]d", d.year, d.month, d.day)
	case max(d.day, d.month) <= 12:
		c.guessed++
	}
	if c.monthFirst > 0 {
		d.day, d.month = d.month, d.day
	}
	return nil
}
