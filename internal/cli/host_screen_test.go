package cli

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perch/perch/internal/limits"
)

func TestALinkIsReplacedWithinAMinuteOfExpiring(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expires := time.Now().Add(limits.LinkTTL)
		if !awaitClock(t.Context(), expires) || time.Since(expires) < 0 || time.Since(expires) > time.Minute {
			t.Errorf("the wait ended %v after the expiry", time.Since(expires))
		}
		ending, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if awaitClock(ending, time.Now().Add(limits.LinkTTL)) {
			t.Error("a session that has ended wants a new link")
		}
	})
}
