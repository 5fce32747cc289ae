// Puppet hosts an agent whose every move a browser test dictates, on the real SDK.
//
// It reads one order a line from stdin, as JSON, and prints "done" after each. It
// also prints its session's id, whether its owner is looking, and all that reaches
// the agent.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// An order has one of these set. The raw ones are protojson.
type order struct {
	Emit, Draft, Request, Describe, Offer, EndTurn json.RawMessage
	// Parent is the subagent that makes a request.
	Parent    string
	StartTurn bool
	// Fill emits this many numbered replies.
	Fill int
	// Stream sends 100 drafts a second to the item of this name, for 15 seconds.
	Stream string
}

type puppet struct {
	session *client.Session
	filled  int
}

func main() {
	var options client.HostOptions
	flag.StringVar(&options.Title, "title", "", "the session's title")
	flag.BoolVar(&options.OutboundOnly, "outbound-only", false, "refuse every command")
	flag.BoolVar(&options.Continue, "continue", false, "take up the folder's last session")
	relay := flag.String("relay", "", "another address of the relay")
	flag.Parse()
	options.OnStatus = func(status client.HostStatus) { report("ownerLooking", status.Audience.GetOwnerLooking()) }
	device, err := client.Open(client.Options{RelayURL: *relay})
	if err != nil {
		log.Fatal(err)
	}
	host, err := device.Host(context.Background(), &puppet{}, options)
	if err != nil {
		log.Fatal(err)
	}
	report("session", host.ID())
	if _, err := host.Wait(); err != nil {
		log.Fatal(err)
	}
}

func (p *puppet) Start(_ context.Context, session *client.Session) error {
	p.session = session
	session.Describe(func(agent *sessionv1.Agent) {
		agent.Name = "puppet"
		agent.Capabilities = []sessionv1.Capability{sessionv1.Capability_CAPABILITY_PROMPT, sessionv1.Capability_CAPABILITY_INTERRUPT}
	})
	return nil
}

func (p *puppet) Handle(_ context.Context, input client.Input) error {
	report("input", encode(input.Command))
	p.session.Describe(func(agent *sessionv1.Agent) {
		switch body := input.GetBody().(type) {
		case *sessionv1.Command_SetModel:
			agent.Model = body.SetModel.GetModel()
		case *sessionv1.Command_SetPermissionMode:
			agent.PermissionMode = body.SetPermissionMode.GetMode()
		case *sessionv1.Command_SetMaxThinkingTokens:
			agent.MaxThinkingTokens = body.SetMaxThinkingTokens.Tokens
		}
	})
	if input.GetInterrupt() != nil {
		p.session.EndTurn(sessionv1.TurnEnd_REASON_INTERRUPTED, "")
	}
	return nil
}

// Wait follows orders until stdin ends, which is the agent's exit.
func (p *puppet) Wait() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	orders := json.NewDecoder(os.Stdin)
	for {
		var next order
		if err := orders.Decode(&next); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		p.follow(ctx, next)
		report("done", true)
	}
}

func (p *puppet) follow(ctx context.Context, next order) {
	switch {
	case next.Emit != nil:
		p.session.Emit(decode(next.Emit, &sessionv1.Event{}))
	case next.Draft != nil:
		p.session.Draft(decode(next.Draft, &sessionv1.Draft{}))
	case next.Request != nil:
		p.session.Request(next.Parent, decode(next.Request, &sessionv1.Request{}), func(resolution *sessionv1.Resolution) error {
			report("decision", encode(resolution))
			return nil
		})
	case next.Describe != nil:
		p.session.Describe(func(agent *sessionv1.Agent) { proto.Merge(agent, decode(next.Describe, &sessionv1.Agent{})) })
	case next.Offer != nil:
		p.session.Offer(decode(next.Offer, &sessionv1.Menu{}))
	case next.EndTurn != nil:
		end := decode(next.EndTurn, &sessionv1.TurnEnd{})
		p.session.EndTurn(end.GetReason(), end.GetMessage())
	case next.StartTurn:
		p.session.StartTurn()
	case next.Stream != "":
		go p.stream(ctx, next.Stream)
	}
	for range next.Fill {
		p.filled++
		p.session.Reply("Line " + strconv.Itoa(p.filled) + " of the *filler*.")
	}
}

// stream ends, so that a page on a starved machine can catch up.
func (p *puppet) stream(ctx context.Context, item string) {
	const drafts = 1500
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for n := 1; n <= drafts && ctx.Err() == nil; n++ {
		<-ticker.C
		text := "word" + strconv.Itoa(n) + " "
		if n%50 == 0 {
			text += "\n\n"
		}
		p.session.Draft(&sessionv1.Draft{ItemId: item, Kind: sessionv1.Draft_KIND_REPLY, Text: text})
	}
}

func decode[M proto.Message](text json.RawMessage, into M) M {
	if err := protojson.Unmarshal(text, into); err != nil {
		log.Fatal(err)
	}
	return into
}

func encode(message proto.Message) json.RawMessage { return []byte(protojson.Format(message)) }

func report(name string, value any) {
	line, err := json.Marshal(map[string]any{name: value})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(line))
}
