//go:build !linux && !darwin && !windows

package adapt

// socketPeer cannot tell callers apart here, so all are refused.
func socketPeer(uintptr) int { return 0 }
