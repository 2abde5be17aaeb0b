package cli

// Restore is being written.
type Restore struct{}
