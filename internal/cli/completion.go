package cli

// Completion is a command.
type Completion struct{}
