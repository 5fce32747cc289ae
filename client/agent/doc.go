// Package agent is the home of the adapters, one folder an agent, and of the
// suite that they all pass. Each returns a client.Agent.
package agent
