package testenv

import "context"

// Chromium returns the path of a browser for the console's tests.
func Chromium(ctx context.Context) (string, error) { return DebianProgram(ctx, "chromium", "chromium") }
