//go:build !linux && !darwin

package adapt

// socketPeer cannot tell callers apart here, which leaves the folder's
// permissions as the only guard.
func socketPeer(uintptr) int64 { return 0 }
