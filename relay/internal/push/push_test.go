package push_test

import (
	"testing"

	"github.com/perch/perch/relay/internal/push"
)

// Accepts only reads the text: nothing here is dialled.
func TestOnlyKnownPushServicesAreAccepted(t *testing.T) {
	sender := push.New(push.Config{Services: []string{"https://Push.Team.test/"}})
	for endpoint, want := range map[string]bool{
		"https://fcm.googleapis.com/fcm/send/a":             true,
		"https://updates.push.services.mozilla.com/wpush/a": true,
		"https://jmt17.google.com/fcm/send/a":               true,
		"https://www.google.com/fcm/send/a":                 false,
		"https://web.push.apple.com/a":                      true,
		"https://wns2-par02p.notify.windows.com/w/?token=a": true,
		"https://push.team.test/a":                          true,
		"":                                                  false,
		"http://fcm.googleapis.com/a":                       false,
		"https://fcm.googleapis.com:8443/a":                 false,
		"https://fcm.googleapis.com.other.test/a":           false,
		"https://fcm.googleapis.com@other.test/a":           false,
		"https://other.test/fcm.googleapis.com":             false,
		"https://push.team.test.other.test/a":               false,
	} {
		if got := sender.Accepts(endpoint); got != want {
			t.Errorf("%q: got %v, want %v", endpoint, got, want)
		}
	}
}
