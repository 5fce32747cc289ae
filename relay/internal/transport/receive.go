package transport

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/service"
)

// A request is small and must come at once, so that a stranger can hold little
// memory, and not for long. Only a command may be large and slow, and its sender's
// right to send is checked before any of it is kept.
const (
	// requestWait outlasts a stream's own wait for its hello, which says more.
	requestWait = service.HelloWait + time.Second
	// commandWait is long enough for the largest command on a slow link.
	commandWait = 5 * time.Minute
	commandCall = "Send"

	protoType = "application/proto"
	jsonType  = "application/json"
)

func requestLimit(call string) int {
	if call == commandCall {
		return limits.Message
	}
	return limits.Request
}

func requestTooLarge(limit int) error {
	return relayv1.Refuse(relayv1.Refusal_REASON_TOO_LARGE, "the request is over this call's limit of %d bytes; make it smaller", limit)
}

func requestTooLate() error {
	return relayv1.Refuse(relayv1.Refusal_REASON_BUSY, "the request took too long to arrive, over %v; try again", requestWait)
}

// commandTooLate is final, since a repeat would be as slow and hold up the next.
func commandTooLate() error {
	return relayv1.Refuse(relayv1.Refusal_REASON_TOO_LARGE,
		"the command took over %.0f minutes to arrive, which is the limit; make it smaller, or use a faster connection", commandWait.Minutes())
}

func tooManyArriving(limit int) error {
	return relayv1.Refuse(relayv1.Refusal_REASON_BUSY, "over %d requests from this device, link or address are still arriving; try again", limit)
}

func decode(encoded []byte, request proto.Message, asJSON bool) error {
	format, unmarshal := "binary", proto.Unmarshal
	if asJSON {
		format, unmarshal = "JSON", protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal
	}
	// The decoder's own words may repeat a secret, and refusals are logged.
	if unmarshal(encoded, request) != nil {
		return relayv1.Refuse(relayv1.Refusal_REASON_INVALID, "the request must be a %s in %s, with its text in UTF-8", proto.MessageName(request), format)
	}
	return nil
}

func mediaType(r *http.Request) string {
	name, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return name
}

// receiveHTTP reads a call's request from a body.
func (s *Server) receiveHTTP(ctx context.Context, w http.ResponseWriter, r *http.Request, call string, request proto.Message) error {
	limit, asJSON := requestLimit(call), mediaType(r) != protoType
	if asJSON && call == commandCall {
		limit = limit / 3 * 4 // JSON writes bytes in base64.
	}
	if r.ContentLength > int64(limit) {
		return requestTooLarge(limit)
	}
	body, tooLate := http.MaxBytesReader(w, r.Body, int64(limit)), requestTooLate
	waiting, endWait := context.WithCancelCause(ctx)
	defer endWait(nil)
	if call == commandCall {
		_, sender, err := s.Service.CheckToken(ctx)
		if err != nil {
			// A browser reads no answer until it has sent everything.
			_, _ = io.Copy(io.Discard, body)
			return err
		}
		_ = connOf(r).SetReadDeadline(time.Now().Add(s.commandWait))
		tooLate = commandTooLate
		reading := s.seatCall(waiting, sender, endWait)
		reading()
	}
	defer context.AfterFunc(waiting, func() { _ = connOf(r).SetReadDeadline(time.Now()) })()
	encoded, err := io.ReadAll(body)
	_, over := errors.AsType[*http.MaxBytesError](err)
	switch cause := context.Cause(waiting); {
	case over:
		return requestTooLarge(limit)
	case relayv1.RefusalOf(cause) != nil || errors.Is(cause, context.DeadlineExceeded):
		return cause
	case errors.Is(err, os.ErrDeadlineExceeded):
		return tooLate()
	case err != nil:
		return relayv1.Refuse(relayv1.Refusal_REASON_BUSY, "the request was cut short; try again")
	}
	return decode(encoded, request, asJSON)
}
