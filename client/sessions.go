package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/link"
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

// JournalInfo describes a session that this device has hosted.
type JournalInfo struct {
	ID     string
	Folder string
	// SSH, Origin and Daemon are as in the HostOptions of its latest run.
	SSH, Origin string
	Daemon      bool
	// Hosted is when an agent was last started on it.
	Hosted time.Time

	neverRan bool
}

// Journals lists the sessions on this device's disk, the latest first. An error
// about some of them comes with the rest.
func (c *Client) Journals() ([]JournalInfo, error) {
	metas, err := journal.List(c.journalDir(""))
	infos := make([]JournalInfo, len(metas))
	for i, meta := range metas {
		infos[i] = JournalInfo{ID: meta.Session, Folder: meta.Folder, Hosted: meta.Hosted, neverRan: meta.NeverRan, SSH: meta.SSH, Origin: meta.Origin, Daemon: meta.Daemon}
	}
	return infos, err
}

func (c *Client) journalDir(session string) string { return c.home.Path("sessions", session) }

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

// journalNamed finds a journal by its id, a prefix of it or a link.
func journalNamed(name string, journals []JournalInfo) (string, error) {
	name = strings.ToLower(link.Clean(name))
	if parsed, err := link.ParseSession(strings.Split(name, "#")[0]); err == nil {
		name = parsed.ID
	}
	ids := make([]string, len(journals))
	for i, info := range journals {
		ids[i] = info.ID
	}
	return byPrefix(name, ids)
}
