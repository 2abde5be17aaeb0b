package cli

// Secret is being written.
type Secret struct{}
