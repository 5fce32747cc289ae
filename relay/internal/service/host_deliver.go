package service

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/hub"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/store"
)

// courier remembers what one connection of a host has been told.
type courier struct {
	*hostStream
	commandsChanged, audienceChanged hub.Signal

	delivered uint64
	audience  *relayv1.Audience
	joins     map[string]uint64 // By feed.
}

func newCourier(h *hostStream) *courier {
	return &courier{hostStream: h, commandsChanged: hub.NewSignal(), audienceChanged: hub.NewSignal()}
}

// hear takes a message of the host's topic.
func (c *courier) hear(m store.Message) {
	switch m.Kind {
	case store.Commands:
		c.commandsChanged.Raise()
	case store.Audience:
		c.audienceChanged.Raise()
	case store.Deleted:
		c.end(relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND, "the session has been deleted from the relay"))
	default:
		c.lookAtBoth()
	}
}

func (c *courier) lookAtBoth() {
	c.commandsChanged.Raise()
	c.audienceChanged.Raise()
}

// deliver brings the host its commands and its audience. Messages only say when
// to look, and it also looks every other heartbeat, so a lost one costs only time.
func (c *courier) deliver() error {
	_, err := c.tellAudience()
	c.commandsChanged.Raise()
	var quietEnds <-chan time.Time
	for tick, audienceChanged := time.Tick(2*c.Heartbeat-rand.N(c.Heartbeat/2)), c.audienceChanged; err == nil; {
		select {
		case <-c.ctx.Done():
			err = context.Cause(c.ctx)
		case <-tick:
			c.lookAtBoth()
		case <-c.commandsChanged:
			err = c.unfence(c.deliverCommands())
		case <-quietEnds:
			audienceChanged = c.audienceChanged
		case <-audienceChanged:
			var told bool
			if told, err = c.tellAudience(); told {
				audienceChanged, quietEnds = nil, time.After(hub.AudienceInterval)
			}
		}
	}
	return err
}

func (c *courier) deliverCommands() error {
	for {
		// A host that only uploads gets no commands, but learns here if it is fenced.
		pending, err := c.Store.Pending(c.ctx, c.lease, c.delivered)
		if err != nil || len(pending) == 0 || c.lease.Online == 0 {
			return err
		}
		fetched := time.Now()
		for _, d := range pending {
			c.delivered = d.ID
			d.Waited += time.Since(fetched)
			if err := c.deliverOne(d); err != nil {
				return err
			}
		}
	}
}

func (c *courier) deliverOne(d store.Delivery) error {
	delivery := &relayv1.Delivery{}
	if proto.Unmarshal(d.Command, delivery) != nil {
		c.Metrics.Dropped(metrics.UnreadableItem)
		return c.Store.Take(c.ctx, c.lease, []uint64{d.ID})
	}
	delivery.Id = strconv.FormatUint(d.ID, 10)
	if command := delivery.GetCommand(); command != nil {
		waited := uint64(d.Waited.Milliseconds())
		command.AgeMs = min(command.GetAgeMs(), math.MaxUint64-waited) + waited
		// The sender may have been revoked while the command waited.
		sender := footing{devicesOf(c.lease.Owner), command.GetSender().GetId()}
		if command.GetSender().GetExpiresUnix() != 0 {
			sender.scope = linksOf(c.lease.Session)
		}
		revoked, err := c.isRevoked(c.ctx, sender)
		if err != nil {
			return err
		}
		if revoked {
			delivery.RevokedId = command.GetSender().GetId()
		}
	}
	return c.send(&relayv1.HostResponse{Body: &relayv1.HostResponse_Delivery{Delivery: delivery}})
}

// tellAudience tells the host who is watching, if that is news.
func (c *courier) tellAudience() (told bool, err error) {
	audience, joins, err := c.countAudience(c.ctx, c.lease.Session)
	if err != nil {
		return false, err
	}
	joined := false
	for feed, count := range joins {
		joined = joined || count > c.joins[feed]
	}
	if c.joins = joins; !joined && proto.Equal(audience, c.audience) {
		return false, nil
	}
	c.audience = proto.CloneOf(audience)
	audience.Joined = joined
	return true, c.send(&relayv1.HostResponse{Body: &relayv1.HostResponse_Audience{Audience: audience}})
}

// countAudience adds up the feeds of all nodes, and gives each one's joins.
func (s *Service) countAudience(ctx context.Context, session string) (*relayv1.Audience, map[string]uint64, error) {
	feeds, err := s.Store.Attendance(ctx, session)
	if err != nil {
		return nil, nil, err
	}
	var tally hub.Tally
	var viewers uint32
	joins := map[string]uint64{}
	for feed, a := range feeds {
		var share relayv1.Audience
		if err := proto.Unmarshal(a.Audience, &share); err != nil {
			return nil, nil, err
		}
		for _, w := range share.GetWatchers() {
			tally.Add(w.GetSender(), w.GetStreams())
		}
		tally.OwnerLooking = tally.OwnerLooking || share.GetOwnerLooking()
		viewers, joins[feed] = viewers+share.GetViewers(), a.Joins
	}
	return tally.Audience(viewers), joins, nil
}
