package process

import (
	"net"
	"strconv"
	"testing"
)

// ReservePort returns a loopback port on which nothing listens, and which the
// system gives to nobody else until the test ends. Any server that sets
// SO_REUSEADDR, as they all do, can listen on it, stop and listen again.
//
// What holds the port is a connection that outlives the listener which accepted it.
func ReservePort(t testing.TB) string {
	t.Helper()
	hold := func(conn net.Conn, err error) {
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	hold(net.Dial("tcp", listener.Addr().String()))
	hold(listener.Accept())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
