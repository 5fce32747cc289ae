// Command perch lets people watch and steer a coding agent from a phone, a
// browser or another terminal.
package main

import (
	"os"

	"github.com/perch/perch/internal/cli"
)

func main() { os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
