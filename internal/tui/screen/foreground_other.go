//go:build !unix

package screen

import "os"

func inForeground(*os.File) bool { return true }
