package score

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func read(t *testing.T, text string) Labels {
	t.Helper()
	labels, err := ReadLabels(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return labels
}

func TestEveryWayOfSavingGivesTheSameLabel(t *testing.T) {
	const plain = "store,key,kind,start\nmém,007,divergence,2026-11-13T09:00:00Z\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	for _, text := range []string{
		plain, "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"), wide, wide[2:],
		strings.Replace(plain, "é", "\xe9", 1), "sep=;\n" + strings.ReplaceAll(plain, ",", ";"), plain + plain,
		strings.Replace(plain, "007", `="007"`, 1), strings.Replace(plain, "007", `"=""007"""`, 1),
		"The \"Q4\" incidents;;\n\n Start Time (UTC) ;Notes;KEY;Store;Kind;\n;;;;;\n13.11.2026 09:00;\"a;\nb\"; 007 ;\"mém\";Divergence;\n;seen;;;;\n",
		"\n" + `{"Store":"mém","key":"007","kind":"divergence","start":1794560400,"end":null,"more":[1]}` + "\n\n",
		`[ {"store":"mém","key":"007",` + "\n" + `"kind":"divergence","at":"2026-11-13 10:00","zone":"Europe/Paris"} ]`,
	} {
		if l := read(t, text).List; len(l) != 1 || fmt.Sprintf("%s %s %s", l[0].Place(), l[0].Kind, l[0].Start) != "mém/007 divergence 2026-11-13T09:00:00Z" {
			t.Errorf("%q gives %+v", text, l)
		}
	}
	if key := read(t, `{"store":"m","key":12345678901234567890,"start":"2026-11-13"}`).List[0].Key; key != "12345678901234567890" {
		t.Errorf("a long number became %s", key)
	}
}

func TestTheFormsOfATime(t *testing.T) {
	for _, text := range []string{
		"2026-11-13 21:00", "2026/11/13 21:00:00.000", "2026-11-13T23:00:00+02:00", "2026-11-13 15:30 -0530", "2026-11-13 21:00:00 UTC",
		"11/13/2026 9:00:00\u202fPM", "11/13/26 21:00", "13/11/2026 21:00", "13.11.26 21:00", "13-Nov-26 21:00", "Fri, 13 Nov 2026 21:00:00 GMT",
		"Friday, November 13, 2026 at 9:00 p.m.", "46339.875", "46339,875", "1794603600000", "20261113 21:00",
	} {
		if got := read(t, "store;start\nm;"+text).List[0].Start.String(); got != "2026-11-13T21:00:00Z" {
			t.Errorf("%s is read as %s", text, got)
		}
	}
	labels := read(t, "store,start,end,owner\nm,11/2/2026 12:05 AM,11/13/2026")
	if l := labels.List[0]; fmt.Sprint(l.Start, " ", l.End) != "2026-11-02T00:05:00Z 2026-11-13T23:59:59Z" {
		t.Errorf("got %+v", l)
	}
	if notes := strings.Join(labels.Notes, " "); !strings.Contains(notes, "month first") || !strings.Contains(notes, "as UTC") || !strings.Contains(notes, `"owner"`) {
		t.Errorf("the notes are %q", notes)
	}
}

func TestFaultsNameTheirLineAndColumn(t *testing.T) {
	const header = "title\nstore,start,key,kind,end,zone,segment\n"
	for text, want := range map[string]string{
		header + "m,01/02/2026":                            `line 3, column 2 (start): "01/02/2026" is ambiguous: write 2026-02-01 or 2026-01-02`,
		header + "m,13/02/2026\nm,02/13/2026":              "line 3 has the day first and line 4 the month",
		header + "m,2026-02-30":                            "not a day",
		header + "m,2026-02-03 25:00":                      "not a time of day",
		header + "m,2026-02-03 09:00 CST":                  "not a zone",
		header + "m,2026-10-25 02:30,,,,Europe/Paris":      "skipped or repeated",
		header + "m,2026-02-03,,,,CET":                     "column 6 (zone)",
		header + "m,1.79456E+09":                           "not a time",
		header + "\n,2026-02-03":                           "line 4, column 1 (store) is empty",
		header + "m,2026-02-03,1.23457E+11":                `column 3 (key): "1.23457E+11" is a number that a spreadsheet has rounded`,
		header + "m,2026-02-03,k,poison":                   `column 4 (kind): "poison" is not a kind`,
		header + "m,2026-02-03,k,,2026-02-02":              "column 5 (end)",
		header + "m,2026-02-03,k,,,,s":                     "one too many",
		header + "m,2026-02-03,k,,,,,x":                    "line 3, column 8 has no heading",
		header + "m,2026-02-03,\"k\nm,2026-02-04,k":        "line 3, column 3: a quote",
		"store,key,Key,start":                              `line 1: "key" is there twice`,
		"store,date,time":                                  "join them",
		"m,k,2026-02-03":                                   "no header",
		" \n":                                              "empty",
		"PK\x03\x04":                                       "workbook",
		`{"store":"m","start":"2026-02-03"}` + "\n{\"a\"x": "line 2, column 5",
		`{"store":"m"}`:                                    `line 1 has no "start"`,
		`{"store":"m","key":[],"start":1}`:                 `line 1, field "key" must be`,
		`[{"store":"m","start":"2026-02-03"}`:              "whole JSON object",
	} {
		if _, err := ReadLabels(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
