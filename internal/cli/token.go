package cli

// Token is being written.
type Token struct{}
