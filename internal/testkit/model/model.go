// Package model is a scripted language model on loopback, for running real
// agents in tests. It speaks the Anthropic, OpenAI and Gemini streaming APIs.
//
// A reply depends only on the conversation in the request, never on a counter,
// because an agent's titles, subagents and retries interleave with its turns.
package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"uuid"
)

// Fallback is what the model says when no script applies, or one has run out.
const Fallback = "Nothing is scripted for that."

// A Step is one reply of the model.
type Step struct {
	Thinking string
	// Text is streamed a word at a time.
	Text string
	// Hold, if set, keeps the stream open after Text until it is closed or the
	// agent hangs up.
	Hold <-chan struct{}
	// Command is run with the agent's own shell tool, in a way that needs
	// permission if the command changes anything.
	Command string
	Calls   []Call
	// CutOff ends the reply at the output limit.
	CutOff bool
	// Status, if set, fails the request with this HTTP status, and Text as the
	// message.
	Status int
}

// A Call is the use of a tool.
type Call struct {
	Name  string
	Input map[string]any
}

// A Server is a running model.
type Server struct {
	// URL is the base of every API.
	URL string

	mu       sync.Mutex
	scripts  map[string][]Step
	requests []Request
}

// A Request is what an agent sent to the model.
type Request struct {
	Model string
	Body  string
	// side marks a job with no tools, such as a title, which quotes the prompt.
	side bool
}

// Start starts a model that lasts as long as the test.
func Start(t testing.TB) *Server {
	s := &Server{scripts: map[string][]Step{}}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", s.serve(anthropic{}))
	mux.Handle("POST /v1/responses", s.serve(responses{}))
	mux.Handle("POST /v1/chat/completions", s.serve(chat{}))
	mux.Handle("POST /v1beta/models/{call}", s.serve(gemini{}))
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// On scripts the replies to a prompt that contains marker, and returns marker.
// Each step answers the tool results of the one before.
func (s *Server) On(marker string, steps ...Step) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[marker] = steps
	return marker
}

// Heard reports whether any request so far contains text.
func (s *Server) Heard(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.requests, func(r Request) bool { return strings.Contains(r.Body, text) })
}

// Requests returns the requests so far whose body contains text, less side jobs.
func (s *Server) Requests(text string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return r.side || !strings.Contains(r.Body, text) })
}

// An entry is a part of a conversation: the model's, or else a person's words.
type entry struct {
	model bool
	text  string
}

// A dialect is one vendor's API.
type dialect interface {
	conversation(body []byte) []entry
	shell(command string) Call
	// reply writes a step, calling out.text for its text.
	reply(out *stream, step Step)
}

func (s *Server) serve(d dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var common struct {
			Model  string
			Stream bool
			Tools  []json.RawMessage
		}
		_ = json.Unmarshal(body, &common)
		s.mu.Lock()
		s.requests = append(s.requests, Request{Model: cmp.Or(common.Model, r.PathValue("call")), Body: string(body), side: len(common.Tools) == 0})
		step := Step{Text: Fallback}
		if len(common.Tools) > 0 {
			step = s.choose(d.conversation(body))
		}
		s.mu.Unlock()

		w.Header().Set("Content-Type", "application/json")
		if step.Status != 0 {
			w.WriteHeader(step.Status)
			_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": "api_error", "code": step.Status, "message": step.Text}})
			return
		}
		if step.Command != "" {
			step.Calls = append(slices.Clone(step.Calls), d.shell(step.Command))
		}
		streaming := common.Stream || r.URL.Query().Get("alt") == "sse"
		d.reply(&stream{w: w, gone: r.Context().Done(), streaming: streaming, model: common.Model}, step)
	}
}

// choose finds the latest marker, and counts the model's replies since.
func (s *Server) choose(conversation []entry) Step {
	replies := 0
	for i, e := range slices.Backward(conversation) {
		if e.model {
			if i == 0 || !conversation[i-1].model {
				replies++
			}
			continue
		}
		latest, steps := -1, []Step(nil)
		for marker, script := range s.scripts {
			if at := strings.LastIndex(e.text, marker); at > latest {
				latest, steps = at, script
			}
		}
		if replies < len(steps) {
			return steps[replies]
		} else if latest >= 0 {
			break
		}
	}
	return Step{Text: Fallback}
}

type object = map[string]any

// A stream is a response in server-sent events.
type stream struct {
	w         http.ResponseWriter
	gone      <-chan struct{}
	streaming bool
	model     string
}

func (s *stream) send(event object) {
	if !s.streaming {
		_ = json.NewEncoder(s.w).Encode(event)
		return
	}
	s.w.Header().Set("Content-Type", "text/event-stream")
	if name, ok := event["type"]; ok {
		_, _ = fmt.Fprintf(s.w, "event: %s\n", name)
	}
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", marshal(event))
	_ = http.NewResponseController(s.w).Flush()
}

func (s *stream) text(step Step, event func(word string) object) {
	for word := range strings.SplitAfterSeq(step.Text, " ") {
		if word != "" {
			s.send(event(word))
		}
	}
	if step.Hold != nil {
		select {
		case <-step.Hold:
		case <-s.gone:
		}
	}
}

func marshal(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func newID(prefix string) string { return prefix + strings.ReplaceAll(uuid.New().String(), "-", "") }

// words is content that an API gives as a string, or as parts with a text field.
type words string

func (w *words) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(w))
	}
	for _, part := range parts {
		*w += words(part.Text + "\n")
	}
	return nil
}

// chatMessages reads the conversation of an API that has a messages field.
func chatMessages(body []byte) (conversation []entry) {
	var request struct {
		Messages []struct {
			Role    string
			Content words
		}
	}
	_ = json.Unmarshal(body, &request)
	for _, m := range request.Messages {
		if m.Role == "tool" {
			m.Content = ""
		}
		conversation = append(conversation, entry{model: m.Role == "assistant", text: string(m.Content)})
	}
	return conversation
}

// Every reply reports this use.
const (
	InputTokens  = 1000
	OutputTokens = 50
)
