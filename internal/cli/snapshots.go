package cli

// Snapshots is being written.
type Snapshots struct{}
