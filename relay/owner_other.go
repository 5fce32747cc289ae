//go:build !unix

package relay

// checkOwner has nothing to check where files take their folder's permissions.
func checkOwner(string) error { return nil }
