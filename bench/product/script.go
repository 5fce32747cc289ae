package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"uuid"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// needle is in the last event of a script, and nowhere else.
const needle = "the-last-word"

// text returns about size bytes that look like a tool's output.
func text(size int) string {
	const line = "ok   example.com/shop/cart\t0.412s  coverage: 81.2% of statements (\"go test\" -run Total)\n"
	return strings.Repeat(line, size/len(line)+1)[:size]
}

// script returns what an agent says: replies, tool calls and their results in
// turn, about 300 bytes each. With secrets, every result holds one.
func script(events int, secrets bool) iter.Seq[*sessionv1.Event] {
	return func(yield func(*sessionv1.Event) bool) {
		for i := range events {
			event, call := &sessionv1.Event{SourceId: uuid.New().String()}, fmt.Sprint("call-", i/3)
			switch {
			case i == events-1:
				event.Body = &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: needle}}
			case i%3 == 0:
				event.Body = &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: text(200)}}
			case i%3 == 1:
				event.Body = &sessionv1.Event_ToolCall{ToolCall: &sessionv1.ToolCall{
					Id: call, Name: "Bash", Kind: sessionv1.ToolCall_KIND_COMMAND, Subject: "go test ./cart", InputJson: `{"command":"go test ./cart"}`,
				}}
			default:
				result := &sessionv1.ToolResult{CallId: call, Output: text(100 << (i / 3 % 5))}
				if secrets {
					result.Output += "\nDB_PASSWORD=" + event.GetSourceId()
				}
				event.Body = &sessionv1.Event_ToolResult{ToolResult: result}
			}
			if !yield(event) {
				return
			}
		}
	}
}

// records returns events as lines of stream-json, which are also a transcript's.
func records(events iter.Seq[*sessionv1.Event]) []byte {
	var lines bytes.Buffer
	for event := range events {
		role, block := "assistant", object{"type": "text", "text": event.GetReply().GetText()}
		if call := event.GetToolCall(); call != nil {
			block = object{"type": "tool_use", "id": call.GetId(), "name": call.GetName(), "input": json.RawMessage(call.GetInputJson())}
		} else if result := event.GetToolResult(); result != nil {
			role, block = "user", object{"type": "tool_result", "tool_use_id": result.GetCallId(), "content": result.GetOutput()}
		}
		check(json.NewEncoder(&lines).Encode(object{
			"type": role, "uuid": event.GetSourceId(), "timestamp": "2020-01-01T00:00:00Z", "message": object{"role": role, "content": []object{block}},
		}))
	}
	return lines.Bytes()
}

// A briefAgent reports something as it starts, and exits.
type briefAgent func(*client.Session)

func (a briefAgent) Start(_ context.Context, session *client.Session) error {
	a(session)
	return nil
}

func (briefAgent) Handle(context.Context, client.Input) error { return nil }
func (briefAgent) Wait() error                                { return nil }

func saying(events iter.Seq[*sessionv1.Event]) briefAgent {
	return func(session *client.Session) {
		for event := range events {
			session.Emit(event)
		}
	}
}

// host runs an agent until the relay has all of its session, and returns the id.
func (m machine) host(agent client.Agent, options client.HostOptions) string {
	options.Folder = m.Dir
	host := must(m.open().Host(m.ctx, agent, options))
	must(host.Wait())
	return host.ID()
}

func (m machine) remote(session string) *client.Remote { return must(m.open().Resolve(m.ctx, session)) }

// follow opens a viewer, and returns a function that waits for the next event that matches.
func (m machine) follow(session string, options client.WatchOptions) (*client.Viewer, func(matches func(*sessionv1.Event) bool) *sessionv1.Event) {
	events := make(chan *sessionv1.Event, 1024)
	options.OnUpdate = func(update client.Update) {
		if update.Event != nil {
			events <- update.Event
		}
	}
	return must(m.remote(session).Watch(m.ctx, options)), func(matches func(*sessionv1.Event) bool) *sessionv1.Event {
		for {
			select {
			case event := <-events:
				if matches(event) {
					return event
				}
			case <-m.ctx.Done():
				panic("an event never came")
			}
		}
	}
}

func isReply(event *sessionv1.Event) bool { return event.GetReply() != nil }

func isLast(event *sessionv1.Event) bool { return event.GetReply().GetText() == needle }
