package cli

import "fmt"

// exitStatus ends a command that has said all it has to say, with that status.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }
