package service

import (
	"context"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
)

// claimTries bounds the retries of a claim while an older connection is still
// writing.
const claimTries = 20

// claim makes a hello's epoch the session's, if the rules allow it.
func (s *Service) claim(ctx context.Context, user string, hello *relayv1.HostHello) (store.Lease, store.Session, error) {
	epoch := hello.GetEpoch()
	lease := store.Lease{
		Session: hello.GetSessionId(), Owner: user,
		Epoch: store.Epoch{Run: epoch.GetRun(), RunID: epoch.GetRunId(), Attempt: epoch.GetAttempt()},
	}
	if !hello.GetUploadOnly() {
		lease.Online = 2 * s.Heartbeat
	}
	if id := epoch.GetRunId(); id == "" || len(id) > limits.Name {
		return lease, store.Session{}, invalid("an epoch needs a run id of up to %d bytes", limits.Name)
	}
	session, err := s.Store.Session(ctx, lease.Session)
	if err == nil && session.Owner == "" {
		err = s.checkRoom(ctx, user)
	}
	if err == nil {
		// A host connects again at each renewal, so a session that the relay has goes on.
		err = s.storage.spend(ctx, user, 0, purposeOf(lease) && purpose(isHosted(session)))
	}
	err = whileLive(lease, err)
	for range claimTries {
		if err == nil {
			err = mayClaim(session, lease, hello.GetRunStartSeq())
		}
		if err != nil {
			return lease, session, err
		}
		if session, err = s.Store.Claim(ctx, lease, session); err == nil && session.Epoch == lease.Epoch {
			return lease, session, nil
		}
	}
	return lease, session, relayv1.Refuse(relayv1.Refusal_REASON_BUSY, "an earlier connection is still writing to the session; try again")
}

// mayClaim refuses a host that must not take a session as it stands.
func mayClaim(session store.Session, lease store.Lease, runStart uint64) error {
	switch {
	case session.Owner == "":
		return nil
	case session.Owner != lease.Owner:
		return notYours()
	case session.Writer != lease.Epoch.RunID && session.Head.Seq > runStart:
		return relayv1.Refuse(relayv1.Refusal_REASON_DIVERGED, "the relay has events from another run that this journal lacks")
	}
	return outranked(lease.Epoch, session.Epoch)
}

// outranked refuses an epoch that has lost to the stored one.
func outranked(mine, stored store.Epoch) error {
	switch {
	case stored.RunID == "" || stored.Run < mine.Run:
		return nil
	case stored.Run > mine.Run || stored.RunID != mine.RunID:
		return relayv1.Refuse(relayv1.Refusal_REASON_SUPERSEDED, "another run now hosts this session")
	case stored.Attempt > mine.Attempt:
		return relayv1.Refuse(relayv1.Refusal_REASON_STALE_ATTEMPT, "a later connection of this host has taken over")
	}
	return nil
}
