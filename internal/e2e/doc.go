// Package e2e tests the perch binary as people run it: real processes, real
// stores and a faulty network between them. It has only tests.
package e2e
