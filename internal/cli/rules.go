package cli

// Rules is being written.
type Rules struct{}
