//go:build !linux && !darwin

package transport

import "net"

// quickWriter takes nothing here, so each frame is written in the background.
type quickWriter struct{}

func (*quickWriter) init(net.Conn)    {}
func (*quickWriter) write([]byte) int { return 0 }
