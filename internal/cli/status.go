package cli

// Status is a command.
type Status struct{}
