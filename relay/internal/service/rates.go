package service

import "github.com/perch/perch/relay/internal/throttle"

// rates are a node's limits, in uses a second and a burst. A link's viewers
// never sign in, and share only the limit on tokens, which a hall full of them
// behind one address stays under.
type rates struct {
	signIns, tokens, commands, pairings, links, denials, pushes *throttle.Throttle
}

func newRates() rates {
	return rates{
		signIns:  throttle.New("sign-ins from this address", 10, 600),
		tokens:   throttle.New("tokens asked for from this address", 2000, 50_000),
		commands: throttle.New("commands from this device or link", 1000, 10_000),
		pairings: throttle.New("pairing links", 0.2, 30),
		links:    throttle.New("new links", 10, 2000),
		denials:  throttle.New("revocations and deletions from this device or link", 10, 20_000),
		pushes:   throttle.New("notifications", 1, 60),
	}
}

// Rates returns the node's limits by name.
func (s *Service) Rates() map[string]*throttle.Throttle {
	r := s.rates
	return map[string]*throttle.Throttle{
		"sign-ins": r.signIns, "tokens": r.tokens, "commands": r.commands, "pairings": r.pairings, "links": r.links, "denials": r.denials, "pushes": r.pushes,
	}
}
