package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/client/internal/seal"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// SessionInfo describes a session at the relay.
type SessionInfo struct {
	ID      string
	Head    uint64
	Online  bool
	Updated time.Time
	// State is nil if the relay has none, or this device lacks the key.
	State *sessionv1.State
	// Keyless is set if this device lacks the key.
	Keyless bool
}

// Sessions lists the user's sessions at the relay, the latest first.
func (c *Client) Sessions(ctx context.Context) ([]SessionInfo, error) {
	relay, err := c.deviceRelay("", nil)
	if err != nil {
		return nil, err
	}
	accounts, err := c.home.Keys()
	if err != nil {
		return nil, err
	}
	var sessions []SessionInfo
	request := &relayv1.ListSessionsRequest{}
	err = relay.Call(ctx, func(ctx context.Context, api relayv1.RelayServiceClient) error {
		for {
			page, err := api.ListSessions(ctx, request)
			if err != nil {
				return err
			}
			for _, listed := range page.GetSessions() {
				info := SessionInfo{
					ID: listed.GetSessionId(), Head: listed.GetHeadSeq(),
					Online: listed.GetPresence().GetHostOnline(), Updated: time.Unix(listed.GetUpdatedUnix(), 0),
				}
				info.Keyless = !slices.ContainsFunc(accounts, func(account seal.Account) bool { return account.Claim(info.ID) != nil })
				for _, account := range accounts {
					if event, err := openEvent(account.ReadKey(info.ID), listed.GetState()); err == nil {
						info.State = event.GetState()
					}
				}
				sessions = append(sessions, info)
			}
			if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
				return nil
			}
		}
	})
	return sessions, err
}

// byPrefix returns the one id that starts with prefix.
func byPrefix(prefix string, ids []string) (string, error) {
	if prefix == "" {
		return "", errors.New("name a session: its id, the start of its id or a link (perch ls)")
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, prefix) })
	slices.Sort(ids)
	switch ids = slices.Compact(ids); len(ids) {
	case 0:
		// The text may be the tail of a link, which must not be repeated.
		return "", fmt.Errorf("no session's id starts with %.12q; perch ls lists them", prefix)
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("%d sessions start with %q; give more of the id", len(ids), prefix)
}
