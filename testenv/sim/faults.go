package sim

import (
	"context"
)

// crew is the processes of one role. One has the partitions, and any other is a zombie.
type crew struct {
	w     *world
	name  string
	role  func(*process) error
	owner *process
}

type process struct {
	*port
	disk *disk
	kill context.CancelFunc
	done chan struct{}
}

// start begins a process on a disk, or on an empty one.
func (c *crew) start(d *disk) {
	if d == nil {
		d = &disk{}
	}
	w := c.w
	life, kill := context.WithCancel(w.ctx)
	p := &process{port: &port{journal: w.log, id: w.rng.Uint64(), life: life}, disk: d, kill: kill, done: make(chan struct{})}
	c.owner = p
	w.background.Go(func() {
		defer close(p.done)
		if err := c.role(p); life.Err() == nil {
			w.violate(checkRuns, "%s: %v", c.name, err)
		}
	})
}

func (c *crew) stop(p *process) {
	p.kill()
	c.w.wait(func() { <-p.done })
}

// losePower starts the role again from what the disk had kept, or from nothing.
func (c *crew) losePower() {
	w, p := c.w, c.owner
	p.disk.failSoon(w.rng)
	c.stop(p)
	w.sleep(w.within(w.writeTimeout))
	if w.oneIn(5) {
		w.counts["faults: wiped disks"]++
		c.start(nil)
		return
	}
	w.counts["faults: power losses"]++
	c.start(p.disk.remains())
}

// freeze holds a process up until another has taken its place. When it wakes, both work for a while.
func (c *crew) freeze() {
	w, zombie := c.w, c.owner
	frozen := w.within(3 * w.writeTimeout)
	zombie.freeze(frozen)
	w.sleep(frozen / 3)
	c.start(nil)
	w.counts["faults: zombies"]++
	w.spawn(&w.work, func() {
		w.sleep(frozen + w.within(w.writeTimeout))
		c.stop(zombie)
	})
}

func (c *crew) fail() {
	if c.w.oneIn(3) {
		c.freeze()
	} else {
		c.losePower()
	}
}

func (w *world) startFaults() {
	if !w.faulty {
		return
	}
	w.repeat(w.length*3/2, w.detectors.fail)
	w.repeat(w.length*2, w.reconcilers.fail)
	w.repeat(w.length*3, func() {
		w.counts["faults: outages"]++
		outage := w.within(2 * w.writeTimeout)
		w.log.stall(outage)
		w.stalled += outage
		w.sleep(outage)
	})
}

// hinder is called just before a reconciler changes a key. It may stall it, or have an agent get in first.
func (w *world) hinder(l *link, key string) {
	switch {
	case w.reconcilers.owner.port != l.port:
	case w.faulty && w.oneIn(8):
		w.counts["faults: stalled repairs"]++
		l.port.freeze(w.within(2 * w.writeTimeout))
	case l.table == w.mem && w.oneIn(5):
		w.counts["faults: writes during a repair"]++
		l.port.freeze(w.within(4 * storeTime))
		w.spawn(&w.background, func() { w.rememberAs(key) })
	}
}
