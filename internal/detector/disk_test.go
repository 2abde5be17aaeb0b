package detector

import (
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fillable is a disk that makes no new file while it is full.
type fillable struct {
	vfs.FS
	full atomic.Bool
}

func (f *fillable) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if f.full.Load() {
		return nil, syscall.ENOSPC
	}
	return f.FS.Create(name, category)
}

func (f *fillable) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := f.FS.GetDiskUsage(path)
	if f.full.Load() {
		usage.AvailBytes = 0
	}
	return usage, err
}

func TestAFullDiskIsReportedAndOutwaited(t *testing.T) {
	r, disk := newRig(t), &fillable{FS: vfs.Default}
	r.write(time.Hour, 10)
	p := r.start(r.TempDir(), func(role *Role) { role.room.FS = disk })
	r.awaitSnapshot()
	disk.full.Store(true)
	r.write(time.Hour, 100)
	p.awaitUnready("is full")
	r.write(time.Hour, 100)
	disk.full.Store(false)
	r.wantMemory()
	r.await("readiness", func() bool { return p.Ready() == nil })
	r.awaitSnapshot()
	p.stop()
}
