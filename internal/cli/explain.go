package cli

// Explain is a command.
type Explain struct{}
