package adapt

// Remember adds to a list that keeps only its latest items.
func Remember[T any](latest []T, item T) []T {
	const kept = 64
	return append(latest[max(0, len(latest)+1-kept):], item)
}
