package transport

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/hub"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/service"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	// pollLinger lets what follows a poll's first news share its response.
	pollLinger = 100 * time.Millisecond
	// pollBytes ends a poll early, since a proxy is holding all of it.
	pollBytes   = 1 << 20
	longestPoll = 50 * time.Second
)

var errEventsOver = errors.New("the response has ended")

// serveEvents opens Watch as server-sent events: see relay.proto.
func (s *Server) serveEvents(w http.ResponseWriter, r *http.Request) {
	ctx, end := context.WithCancelCause(service.WithAuthorization(r.Context(), r.Header.Get("Authorization")))
	defer end(nil)
	sink := &eventSink{server: s, w: w, end: end, asJSON: mediaType(r) != protoType, polling: r.URL.Query().Has("poll")}
	request := &relayv1.WatchRequest{}
	if err := cmp.Or(s.receiveHTTP(ctx, w, r, "Watch", request), resumeAt(r.Header.Get("Last-Event-ID"), request)); err != nil {
		s.refuseHTTP(w, r, "Watch", err)
		return
	}
	wait, waitErr := strconv.ParseUint(r.URL.Query().Get("poll"), 10, 32)
	if sink.polling && waitErr != nil {
		s.refuseHTTP(w, r, "Watch", relayv1.Refuse(relayv1.Refusal_REASON_INVALID, "poll is the longest wait, in milliseconds"))
		return
	}
	leave, err := s.Service.OpenWatch(ctx, request, sink)
	if err != nil {
		sink.finish(r, err)
		return
	}
	defer leave()
	// The server's limit on reading a request would end the stream.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	if sink.polling {
		defer time.AfterFunc(min(time.Duration(wait)*time.Millisecond, longestPoll), sink.stop).Stop()
	}
	<-ctx.Done()
	sink.finish(r, context.Cause(ctx))
}

// resumeAt starts a request after the id of a server-sent event, if there is one.
func resumeAt(eventID string, request *relayv1.WatchRequest) error {
	if eventID == "" {
		return nil
	}
	number, idText, _ := strings.Cut(eventID, ":")
	seq, seqErr := strconv.ParseUint(number, 10, 64)
	id, idErr := hex.DecodeString(idText)
	if seqErr != nil || idErr != nil {
		return relayv1.Refuse(relayv1.Refusal_REASON_INVALID, "Last-Event-ID must be an id that this relay sent")
	}
	request.Start = &relayv1.WatchRequest_After{After: &relayv1.Cursor{Seq: seq, Id: id}}
	return nil
}

// eventSink is a hub.Sink on an HTTP response.
type eventSink struct {
	server          *Server
	end             context.CancelCauseFunc
	asJSON, polling bool

	mu      sync.Mutex
	w       http.ResponseWriter // Nil once the handler is returning.
	written int
	linger  *time.Timer
}

// TryWrite declines, because net/http cannot say whether a write would wait.
func (*eventSink) TryWrite(*hub.Burst) bool { return false }
func (e *eventSink) End(cause error)        { e.end(cause) }
func (e *eventSink) stop()                  { e.end(errEventsOver) }

func (e *eventSink) Write(frame []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.w == nil {
		return errEventsOver
	}
	// The first frame is the Opened, which is no news.
	if e.polling && e.written > 0 && e.linger == nil {
		e.linger = time.AfterFunc(pollLinger, e.stop)
	}
	err := e.send(frame)
	if e.polling && e.written > pollBytes {
		e.stop()
	}
	return err
}

func (e *eventSink) send(frame []byte) error {
	text, err := encodeEvent(frame, e.asJSON)
	if err != nil {
		return err
	}
	if e.written == 0 {
		e.begin()
	}
	e.written += len(text)
	control := http.NewResponseController(e.w)
	for piece := range slices.Chunk(text, writePiece) {
		deadlineErr := control.SetWriteDeadline(time.Now().Add(e.server.patience()))
		_, err := e.w.Write(piece)
		if err = errors.Join(deadlineErr, err, control.Flush()); errors.Is(err, os.ErrDeadlineExceeded) {
			e.server.Service.Metrics.Dropped(metrics.SilentViewer)
		}
		if err != nil {
			return errEventsOver
		}
	}
	return control.SetWriteDeadline(time.Time{})
}

// begin precedes the first byte, so a stream that a client has seen is counted.
func (e *eventSink) begin() {
	kind := "sse"
	if e.polling {
		kind = "poll"
	}
	e.server.Service.Metrics.FellBack.WithLabelValues(kind).Inc()
	e.w.Header().Set("Content-Type", "text/event-stream")
	e.w.Header().Set("Cache-Control", "no-store, no-transform")
	e.w.Header().Set("X-Accel-Buffering", "no") // For nginx.
}

// finish says why the stream is over, if it was the relay that ended it.
func (e *eventSink) finish(r *http.Request, cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case errors.Is(cause, errEventsOver) || isGone(r.Context()):
	case e.written == 0:
		e.server.refuseHTTP(e.w, r, "Watch", cause)
	default:
		refusal := e.server.Service.Refuse("Watch", cause)
		_ = e.send(wire.Marshal(&relayv1.WatchResponse{Notice: &relayv1.WatchResponse_Refusal{Refusal: refusal}}))
	}
	// The end of the response is still to be written.
	_ = http.NewResponseController(e.w).SetWriteDeadline(time.Now().Add(e.server.patience()))
	if e.w = nil; e.linger != nil {
		e.linger.Stop()
	}
}

func encodeEvent(frame []byte, asJSON bool) (text []byte, err error) {
	response := &relayv1.WatchResponse{}
	if err := proto.Unmarshal(frame, response); err != nil {
		return nil, err
	}
	if events := response.GetEvents(); len(events) > 0 {
		last := events[len(events)-1]
		text = fmt.Appendf(text, "id: %d:%x\n", last.GetSeq(), last.GetId())
	}
	if text = append(text, "data: "...); asJSON {
		text, err = protojson.MarshalOptions{}.MarshalAppend(text, response)
	} else {
		text = base64.StdEncoding.AppendEncode(text, frame)
	}
	return append(text, "\n\n"...), err
}
