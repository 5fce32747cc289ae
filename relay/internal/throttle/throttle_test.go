package throttle_test

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perch/perch/relay/internal/throttle"
)

func TestEachNetworkGetsItsBurstAndThenItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := throttle.New("tries", 2, 5)
		for _, c := range []struct {
			after   time.Duration
			address string
			want    int
		}{
			{0, "192.0.2.1", 5}, {0, "192.0.2.2", 5}, {time.Second, "192.0.2.1", 2}, {time.Hour, "192.0.2.1", 5},
			{0, "2001:db8::1", 5}, {0, "2001:db8::2", 0}, {0, "2001:db8:0:1::1", 5}, {0, "a unix socket", 100},
		} {
			time.Sleep(c.after)
			address, _ := netip.ParseAddr(c.address)
			allowed := 0
			for allowed < 100 && limit.AllowFrom(address) == nil {
				allowed++
			}
			if allowed != c.want {
				t.Errorf("%s got %d tries, want %d", c.address, allowed, c.want)
			}
		}
	})
}
