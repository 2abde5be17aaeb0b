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
	return peakOf(p.cmd), err
}

// waitForPeak waits for a command to end by itself.
func waitForPeak(cmd *exec.Cmd) (int64, error) {
	err := cmd.Wait()
	return peakOf(cmd), err
}

func peakOf(cmd *exec.Cmd) int64 {
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	return peak
}
