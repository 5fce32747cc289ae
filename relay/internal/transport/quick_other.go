//go:build !linux && !darwin

package transport

import (
	"net"

	"github.com/perch/perch/relay/internal/pace"
)

// quickWriter takes nothing here, so each frame is written in the background.
type quickWriter struct{}

func (*quickWriter) init(net.Conn)    {}
func (*quickWriter) write([]byte) int { return 0 }

// withPacing does none here, so each message is read as it comes.
func withPacing(conn net.Conn) (net.Conn, func(*pace.Pacer)) { return conn, func(*pace.Pacer) {} }
