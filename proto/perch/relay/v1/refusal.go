// Package relayv1 is the protocol between Perch's clients and a relay. The
// .proto files beside it are its reference.
package relayv1

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Version is the protocol version that this package describes.
const Version = 1

// Refuse returns a refusal with the action that belongs to its reason.
func Refuse(reason Refusal_Reason, format string, args ...any) *Refusal {
	action, _ := reason.handling()
	return &Refusal{Action: action, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// RefusalOf returns the refusal in err, whether it was made in this process or
// came over gRPC, or nil if there is none.
func RefusalOf(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	failure := status.Convert(err)
	for _, detail := range failure.Details() {
		if refusal, ok := detail.(*Refusal); ok {
			return refusal
		}
	}
	// gRPC answers by itself when a message's length is over its limit.
	if failure.Code() == codes.ResourceExhausted {
		var size, limit int
		if n, _ := fmt.Sscanf(failure.Message(), "grpc: received message larger than max (%d vs. %d)", &size, &limit); n == 2 {
			return TooLarge("a message", size, limit)
		}
	}
	return nil
}

// TooLarge refuses something by its size in bytes.
func TooLarge(what string, size, limit int) *Refusal {
	return Refuse(Refusal_REASON_TOO_LARGE, "%s of %d bytes is over the limit of %d; make it smaller", what, size, limit)
}

func (r *Refusal) Error() string { return r.GetMessage() }

// GRPCStatus lets a handler return a refusal as it is.
func (r *Refusal) GRPCStatus() *status.Status {
	_, code := r.GetReason().handling()
	plain := status.New(code, r.GetMessage())
	if detailed, err := plain.WithDetails(r); err == nil {
		return detailed
	}
	return plain
}

func (r Refusal_Reason) handling() (Refusal_Action, codes.Code) {
	switch r {
	case Refusal_REASON_STORE_FULL, Refusal_REASON_BUSY:
		return Refusal_ACTION_RETRY, codes.ResourceExhausted
	case Refusal_REASON_STALE_ATTEMPT:
		return Refusal_ACTION_RETRY, codes.Aborted
	case Refusal_REASON_BAD_TOKEN:
		return Refusal_ACTION_RENEW, codes.Unauthenticated
	case Refusal_REASON_TRIMMED, Refusal_REASON_HISTORY_CHANGED:
		return Refusal_ACTION_RESET, codes.OutOfRange
	case Refusal_REASON_BAD_CREDENTIAL, Refusal_REASON_SIGN_IN_NEEDED:
		return Refusal_ACTION_STOP, codes.Unauthenticated
	case Refusal_REASON_FORBIDDEN:
		return Refusal_ACTION_STOP, codes.PermissionDenied
	case Refusal_REASON_NOT_FOUND:
		return Refusal_ACTION_STOP, codes.NotFound
	case Refusal_REASON_INVALID, Refusal_REASON_TOO_LARGE:
		return Refusal_ACTION_STOP, codes.InvalidArgument
	case Refusal_REASON_QUOTA:
		return Refusal_ACTION_STOP, codes.ResourceExhausted
	case Refusal_REASON_VERSION, Refusal_REASON_SUPERSEDED, Refusal_REASON_DIVERGED, Refusal_REASON_PAIRING_NEEDED:
		return Refusal_ACTION_STOP, codes.FailedPrecondition
	default:
		return Refusal_ACTION_RETRY, codes.Unavailable
	}
}
