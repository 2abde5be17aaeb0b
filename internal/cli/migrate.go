package cli

// Migrate is being written.
type Migrate struct{}
