package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// stopForPeak stops the process and returns the most bytes that it had
// resident. It avoids rusage, where Linux counts the parent's memory too.
func (p *process) stopForPeak() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var kib int64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("read the peak memory of %s: %w", p.role, err)
	}
	return kib << 10, p.stop()
}
