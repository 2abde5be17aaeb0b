package detect

import (
	"errors"
	"fmt"
	"strconv"
)

// The log says which version of the rules judges each event, and the build
// does not: so every build that can go on gives the same verdicts. A change to
// a rule raises newestRules, and keeps the old rule for an Outbox.Rules below it.

// FirstRules is the version of a log that has no rules event.
const FirstRules = 1

// newestRules is a string so that the test of a rolling upgrade can link a build that has another.
var newestRules = "1"

// ErrNewerRules means that the log is under a version of the rules that this build lacks.
var ErrNewerRules = errors.New("upgrade memvigil, and it goes on from here with nothing lost")

// NewestRules returns the last version of the rules that this build has. It has every earlier one too.
func NewestRules() int {
	version, _ := strconv.Atoi(newestRules)
	return max(version, FirstRules)
}

func knownRules(version int, subject string) error {
	if version <= NewestRules() {
		return nil
	}
	return fmt.Errorf("%s version %d of the rules, and this build's newest is %d: %w", subject, version, NewestRules(), ErrNewerRules)
}

// raiseRules never lowers the version: earlier rules might misread what later ones have stored.
func (p *Partition) raiseRules(version int) {
	if version > p.out.Rules {
		p.shared.Rules, p.out.Rules = version, version
	}
}
