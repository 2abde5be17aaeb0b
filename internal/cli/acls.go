package cli

// ACLs is being written.
type ACLs struct{}
