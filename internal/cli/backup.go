package cli

// Backup is being written.
type Backup struct{}
