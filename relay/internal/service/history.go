package service

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

const defaultHistory = 200

// History implements relayv1.RelayServiceServer.
func (s *Service) History(ctx context.Context, request *relayv1.HistoryRequest) (*relayv1.HistoryResponse, error) {
	grant, err := s.admit(ctx, auth.Read(), request)
	if err != nil {
		return nil, err
	}
	session, err := s.Store.Session(ctx, grant.Session)
	if err != nil {
		return nil, err
	}
	// The event at before_seq comes in the same read as the page, so that its id
	// vouches for the page.
	before, count := request.GetBeforeSeq(), uint64(cmp.Or(request.GetLimit(), defaultHistory))
	last := session.Head.Seq
	if before > 0 && before <= last {
		last, count = before, count+1
	}
	page, err := store.ReadPage(ctx, s.Store, grant.Session, last, count)
	if err != nil {
		return nil, err
	}
	response := &relayv1.HistoryResponse{FirstSeq: session.First}
	if before > 0 && page.Last.Seq == before && page.Len() > 0 {
		next := page.Last.ID
		response.NextId = next[:]
		if page, _ = page.Split(before - 1); page.Len() == 0 {
			// That event's entry filled the page by itself.
			joint := page.Last
			if page, err = store.ReadPage(ctx, s.Store, grant.Session, before-1, count-1); err != nil {
				return nil, err
			}
			if page.Last != joint {
				page = wire.Batch{}
			}
		}
	}
	return response, proto.UnmarshalOptions{Merge: true}.Unmarshal(page.Data, response)
}
