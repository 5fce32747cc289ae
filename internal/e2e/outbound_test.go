//go:build unix

package e2e

import (
	"syscall"
	"testing"
)

func TestAnOutboundOnlyDemoIsSteeredAtItsKeyboardAlone(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	w := openWindow(t, mine, "demo", "--outbound-only")
	id := mine.AwaitHost(w.shows(`/s/\w{32}`)[len("/s/"):])
	w.keys("echo $((6 * 7))", "Enter")
	w.shows("Allow Shell")
	refused(t, mine.Start("send", id, "hello"), "outbound-only")
	w.choose("Edit, then allow")
	w.shows("Edit the command")
	w.keys("1", "Enter")
	w.shows(`Shell \(edited\) echo \$\(\(6 \* 7\)\)1 *\n +│ 421`)
	w.stopHost()
}

func TestABroadcastThatIsContinuedStaysOneUntilToldOtherwise(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	var id string
	for _, flag := range []string{"--outbound-only", "--continue"} {
		host := mine.Start("demo", flag)
		host.Prints("anyone with this link can read")
		id = mine.AwaitHost(host.Prints(`Session (\w+)\n`))
		refused(t, mine.Start("send", id, "hello"), "outbound-only")
		host.Signal(syscall.SIGTERM)
		host.Wait()
	}
	mine.Start("demo", "--continue", "--outbound-only=false").Prints("steer")
	mine.Start("watch", mine.AwaitHost(id)).Prints("no longer outbound-only")
	mine.Run("send", id, "true")
}
