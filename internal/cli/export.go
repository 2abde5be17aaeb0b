package cli

// Export is a command.
type Export struct{}
