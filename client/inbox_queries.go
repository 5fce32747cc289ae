package client

import (
	"context"
	"errors"

	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/client/internal/gitinfo"
	"github.com/perch/perch/client/internal/redact"
	"github.com/perch/perch/client/internal/rules"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// wholeKey names a long answer, so that nobody gets the rest of one that was for
// somebody with more rights.
type wholeKey struct {
	seq            uint64
	unmasked, diff bool
}

// answerQueries works apart from the commands, which a slow query must not delay.
func (in *inbox) answerQueries(ctx context.Context) {
	for {
		select {
		case asked := <-in.queries:
			reply, err := in.answerQuery(ctx, asked.order)
			if err != nil {
				reply = &sessionv1.Reply{Body: &sessionv1.Reply_Receipt{Receipt: &sessionv1.Receipt{
					CommandId: asked.order.GetId(), Status: sessionv1.Receipt_STATUS_REFUSED,
					Reason: sessionv1.Receipt_REASON_INVALID, Message: in.session.masker.Text(err.Error()),
				}}}
			}
			offer(in.replies, in.sealReply(asked, reply))
		case <-ctx.Done():
			return
		}
	}
}

func (in *inbox) answerQuery(ctx context.Context, order rules.Order) (*sessionv1.Reply, error) {
	switch body := order.GetBody().(type) {
	case *sessionv1.Command_WholeEvent:
		key := wholeKey{seq: body.WholeEvent.GetSeq(), unmasked: in.session.maySeeSecrets(order)}
		return in.chunk(key, body.WholeEvent.GetOffset(), func() ([]byte, error) {
			if key.unmasked {
				event, err := readWhole(in.session.journal, key.seq)
				return fit.Marshal(event), err
			}
			event, err := in.session.wholeMasked(key.seq)
			return fit.Marshal(event), err
		})
	case *sessionv1.Command_WorkingDiff:
		return in.chunk(wholeKey{diff: true}, body.WorkingDiff.GetOffset(), func() ([]byte, error) {
			if in.session.SSH() != "" {
				return nil, errors.New("the folder is on another machine, and its changes cannot be shown over ssh")
			}
			diff, err := gitinfo.Diff(ctx, in.session.folder)
			return []byte(in.session.masker.Text(diff)), err
		})
	}
	menu, _ := redact.Message(in.session.masker, in.session.offered())
	for len(fit.Marshal(menu)) > fit.MaxBody {
		menu.Commands, menu.Models = menu.GetCommands()[:len(menu.GetCommands())/2], menu.GetModels()[:len(menu.GetModels())/2]
		menu.PermissionModes = menu.GetPermissionModes()[:len(menu.GetPermissionModes())/2]
	}
	return &sessionv1.Reply{Body: &sessionv1.Reply_Menu{Menu: menu}}, nil
}

func (in *inbox) chunk(key wholeKey, offset uint64, whole func() ([]byte, error)) (_ *sessionv1.Reply, err error) {
	if offset == 0 || in.answer == nil || in.answerTo != key {
		in.answerTo = key
		if in.answer, err = whole(); err != nil {
			in.answer = nil
			return nil, err
		}
	}
	total := uint64(len(in.answer))
	from := min(offset, total)
	to := min(from+fit.MaxBody, total)
	chunk := &sessionv1.Chunk{Data: in.answer[from:to], Total: total}
	if to == total {
		in.answer = nil
	}
	return &sessionv1.Reply{Body: &sessionv1.Reply_Chunk{Chunk: chunk}}, nil
}
