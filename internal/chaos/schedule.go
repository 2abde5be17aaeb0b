package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/memvigil/memvigil/testenv"
)

// The kinds of fault. All but the first are chosen by --faults.
const (
	faultKill   = "kill"
	faultDeath  = "death"
	faultPause  = "pause"
	faultWipe   = "wipe"
	faultDisk   = "disk"
	faultBroker = "broker"
)

const (
	deaths = 4
	// killsWithoutBroker land while a broker is away.
	killsWithoutBroker = 4
)

// fault is one step of the schedule.
type fault struct {
	kind string
	// target numbers a member, or a broker.
	target int
	// after is the wait before it, and down how long a killed process stays so.
	after, down time.Duration
	// wiped is set if a lost broker comes back empty.
	wiped     bool
	meanwhile []fault
}

func (f fault) String() string {
	if f.kind == faultBroker {
		return fmt.Sprintf("broker %d, wiped: %t", f.target+1, f.wiped)
	}
	return f.kind + " " + memberName(f.target)
}

// schedule depends on the flags alone. Every member is killed equally often.
func schedule(f flags) []fault {
	random := rand.New(rand.NewPCG(f.Seed, 0))
	shuffle := func(s []fault) { random.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] }) }
	draw := func(kind string, target int) fault {
		within := func() time.Duration { return time.Duration(random.Int64N(2 * int64(f.Gap))) }
		return fault{kind: kind, target: target, after: within(), down: within()}
	}
	var kills, others []fault
	for n := range f.Kills {
		kills = append(kills, draw(faultKill, n%(len(roles)*copies)))
	}
	shuffle(kills)
	for n := range len(roles) * copies {
		others = append(others, draw(faultPause, n), draw(faultWipe, n))
	}
	for role := range roles {
		others = append(others, draw(faultDisk, role*copies+random.IntN(copies)))
	}
	for n := range deaths {
		others = append(others, draw(faultDeath, slices.Index(roles, "detector")*copies+n%copies))
	}
	for n, node := range random.Perm(testenv.ClusterSize) {
		loss := draw(faultBroker, node)
		loss.wiped = n == 0
		if slices.Contains(f.Faults, faultBroker) {
			taken := min(killsWithoutBroker, len(kills))
			loss.meanwhile, kills = slices.Clone(kills[:taken]), kills[taken:]
		}
		others = append(others, loss)
	}
	others = slices.DeleteFunc(others, func(o fault) bool { return !slices.Contains(f.Faults, o.kind) })
	all := slices.Concat(kills, others)
	shuffle(all)
	return all
}
