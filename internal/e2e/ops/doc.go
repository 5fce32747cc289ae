// Package ops tests what an operator relies on: TLS, proxies, the deployment
// files, monitoring and releases. Configurations and scripts come from the docs.
package ops
