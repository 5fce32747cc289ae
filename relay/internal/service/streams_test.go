package service

import (
	"testing"
	"time"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
)

func TestOneLinkCannotTakeEveryStream(t *testing.T) {
	var open streams
	add := func(link string) (func(), error) {
		return open.add(auth.Grant{Sender: &relayv1.Sender{Id: link}, Expires: time.Now().Add(time.Hour)}, func(error) {})
	}
	var release func()
	for range limits.Streams {
		var err error
		if release, err = add("popular"); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := add("popular"); relayv1.RefusalOf(err).GetReason() != relayv1.Refusal_REASON_BUSY {
		t.Errorf("one past the limit gave %v", err)
	}
	release()
	for _, link := range []string{"popular", "other"} {
		if _, err := add(link); err != nil {
			t.Errorf("%s: %v", link, err)
		}
	}
}
