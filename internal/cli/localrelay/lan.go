package localrelay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"

	"github.com/gofrs/flock"
)

// OpenLAN has the relay serve on address as well as on loopback, until the last
// process that asked for it closes what this returns, or exits.
func (r *Relay) OpenLAN(address netip.Addr) (io.Closer, error) {
	probe, err := net.Listen("tcp", netip.AddrPortFrom(address, 0).String())
	if err != nil {
		return nil, fmt.Errorf("cannot serve on %s, so name another of this machine's addresses with --lan-address: %w", address, err)
	}
	probe.Close()
	if err := writeText(r.path("lan"), address.String()); err != nil {
		return nil, err
	}
	lock := flock.New(r.path("lan.lock"))
	return lock, lock.RLock()
}

// AwaitLAN returns once the relay's links use the address given to OpenLAN.
func (r *Relay) AwaitLAN(ctx context.Context) error {
	if err := r.Start(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the local relay cannot serve on the LAN; its log is %s", r.path("log")))
	defer cancel()
	for r.URL() != linkURL(r.read("lan"), r.read("port")) {
		if err := pause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// wantedLAN returns the LAN address to serve on, or "".
func (r *Relay) wantedLAN() string {
	if !r.locked("lan.lock") {
		return ""
	}
	return r.read("lan")
}

func linkURL(host, port string) string { return "http://" + net.JoinHostPort(host, port) }

// LANAddress returns the address at which a phone on the same network most
// likely reaches this machine.
func LANAddress() (netip.Addr, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return netip.Addr{}, err
	}
	var found []netip.Addr
	for _, each := range interfaces {
		if each.Flags&net.FlagRunning == 0 || each.Flags&net.FlagPointToPoint != 0 {
			continue
		}
		addresses, _ := each.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() && prefix.Addr().IsPrivate() {
				found = append(found, prefix.Addr())
			}
		}
	}
	if len(found) == 0 {
		return netip.Addr{}, errors.New("this machine has no private network address; join a network, or name an address with --lan-address")
	}
	// A bridge for containers or virtual machines takes the first address of
	// its network. On a real one, the router does.
	best := slices.IndexFunc(found, func(address netip.Addr) bool { return address.As4()[3] != 1 })
	return found[max(best, 0)], nil
}
