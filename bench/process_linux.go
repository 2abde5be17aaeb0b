package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// stopForPeak stops the process and returns the most bytes that it had
// resident. It avoids rusage, where Linux counts the parent's memory too.
func (p *process) stopForPeak() (int64, error) {
	peak, err := peakOf(p.cmd)
	if err != nil {
		return 0, fmt.Errorf("read the peak memory of %s: %w", p.role, err)
	}
	return peak, p.stop()
}

// peakOf works only while the command runs.
func peakOf(cmd *exec.Cmd) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var kib int64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kib)
	return kib << 10, err
}

// waitForPeak waits for a command to end by itself. The kernel keeps the peak, so only the last moment is missed.
func waitForPeak(cmd *exec.Cmd) (peak int64, _ error) {
	const every = 20 * time.Millisecond
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for ticks := time.Tick(every); ; {
		if now, err := peakOf(cmd); err == nil {
			peak = max(peak, now)
		}
		select {
		case err := <-ended:
			return peak, err
		case <-ticks:
		}
	}
}
