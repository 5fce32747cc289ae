//go:build unix

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/history"
	"github.com/perch/perch/internal/testkit/process"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// An observer is a viewer that records what it sees and sends.
type observer struct {
	*client.Viewer
	// reading is held by whoever wants the viewer to stop reading.
	reading sync.Mutex

	mu     sync.Mutex
	record history.Viewer
	now    glance
}

// A glance is an observer's state at one moment.
type glance struct {
	client.LinkStatus
	// last is the number of the latest event, and madeAt its time.
	last   uint64
	madeAt time.Time
	// liveAt is when the viewer last connected.
	liveAt            time.Time
	resets, unsettled int
}

func observe(t *testing.T, options client.Options, session, name string) *observer {
	t.Helper()
	o := &observer{record: history.Viewer{Name: name}}
	o.Viewer = openViewer(t, options, session, client.WatchOptions{From: 1, OnUpdate: o.update})
	return o
}

func (o *observer) update(update client.Update) {
	o.reading.Lock()
	defer o.reading.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case update.Opened != nil:
		if n := len(o.record.Passes); n > o.now.resets {
			// A stream that broke before its first event opens again with no reset.
			if len(o.record.Passes[n-1].Sights) > 0 {
				return
			}
			o.record.Passes = o.record.Passes[:n-1]
		}
		o.record.Passes = append(o.record.Passes, history.Pass{First: update.Opened.First})
	case update.Reset != nil:
		o.now.resets = len(o.record.Passes)
	case update.Event != nil:
		pass := &o.record.Passes[len(o.record.Passes)-1]
		pass.Sights = append(pass.Sights, history.See(update.Event))
		o.now.last, o.now.madeAt = update.Event.GetSeq(), time.UnixMilli(update.Event.GetTimeUnixMs())
	case update.Link != nil:
		if update.Link.Connected && !o.now.Connected {
			o.now.liveAt = time.Now()
		}
		o.now.LinkStatus = *update.Link
	}
}

func (o *observer) glance() glance {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.now
}

// steer prompts the agent and answers its requests until ctx ends. It does not
// wait for one receipt before it sends the next command.
func (o *observer) steer(ctx context.Context, t *testing.T, random *rand.Rand, waiting *sync.WaitGroup) {
	const mostUnsettled = 6
	answered := map[string]bool{}
	for n := 1; ctx.Err() == nil; n++ {
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		for _, request := range o.Requests() {
			if id := request.GetId(); !answered[id] {
				answered[id] = true
				answer := &sessionv1.Answer{RequestId: id, OptionId: pick(random, request.GetOptions()).GetId(), Digest: client.Digest(request)}
				o.send(t, waiting, &sessionv1.Command{Body: &sessionv1.Command_Answer{Answer: answer}})
			}
		}
		if o.glance().unsettled < mostUnsettled {
			step := pick(random, []string{"say 1", "say 3", "say 8", "say 2 2000", "ask"})
			o.send(t, waiting, prompting(fmt.Sprintf("%s; %d from %s", step, n, o.record.Name)))
		}
	}
}

func (o *observer) send(t *testing.T, waiting *sync.WaitGroup, command *sessionv1.Command) {
	o.mu.Lock()
	defer o.mu.Unlock()
	pending, err := o.Submit(command)
	if err != nil {
		t.Errorf("%s cannot send: %v", o.record.Name, err)
		return
	}
	at := len(o.record.Sent)
	o.record.Sent = append(o.record.Sent, history.Command{ID: pending.ID, Prompt: command.GetPrompt().GetText(), Request: command.GetAnswer().GetRequestId()})
	o.now.unsettled++
	waiting.Go(func() {
		receipt, _ := pending.Settled(t.Context())
		o.mu.Lock()
		defer o.mu.Unlock()
		o.record.Sent[at].Told = receipt.GetStatus()
		o.now.unsettled--
	})
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func resolve(t *testing.T, options client.Options, session string) *client.Remote {
	t.Helper()
	sdk, err := client.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	remote, err := sdk.Resolve(patient(t), session)
	if err != nil {
		t.Fatal(err)
	}
	return remote
}

func openViewer(t *testing.T, options client.Options, session string, watch client.WatchOptions) *client.Viewer {
	t.Helper()
	return hosted.Open(t, resolve(t, options, session), watch)
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), process.Patience)
	t.Cleanup(cancel)
	return ctx
}

func prompting(text string) *sessionv1.Command {
	return &sessionv1.Command{Body: &sessionv1.Command_Prompt{Prompt: &sessionv1.SendPrompt{Text: text}}}
}
