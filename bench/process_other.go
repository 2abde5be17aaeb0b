//go:build !linux

package main

import (
	"os/exec"
	"runtime"
	"syscall"
)

func dieWithParent(*exec.Cmd) {}

// stopForPeak stops the process and returns the most bytes that it had resident.
func (p *process) stopForPeak() (int64, error) {
	err := p.stop()
	peak := p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	return peak, err
}
