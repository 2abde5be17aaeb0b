package e2e

import (
	"os/exec"
	"syscall"
)

// dieWithTheTest leaves no server behind when the test binary times out or is killed.
func dieWithTheTest(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
