package claude

import (
	"context"
	"time"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// verdictPatience is how long a receipt waits to hear whether the agent accepts
// a command. Some programs never say, and the commands behind it must go on.
const verdictPatience = 3 * time.Second

// awaitVerdict sends a command and returns the agent's refusal, if that comes
// soon. A later one becomes a notice.
func awaitVerdict(ctx context.Context, session *client.Session, send func(verdict func(error)) error) error {
	verdicts, abandoned := make(chan error), make(chan struct{})
	defer close(abandoned)
	err := send(func(err error) {
		select {
		case verdicts <- err:
		case <-abandoned:
			if err != nil {
				session.Notice(sessionv1.Notice_LEVEL_ERROR, "The agent refused a command: "+err.Error())
			}
		}
	})
	if err == nil {
		select {
		case err = <-verdicts:
		case <-time.After(verdictPatience):
		case <-ctx.Done():
		}
	}
	return err
}
