//go:build !linux && !darwin && !windows

package supervisor

func parentOf(int) int { return 0 }
