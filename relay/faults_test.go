package relay_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/proxy"
	"github.com/perch/perch/internal/testkit/redistest"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

// refill does what a real host does when it is asked to resend.
func (s *session) refill(log wiretest.History, attempt, head uint64) *host {
	s.Helper()
	h := s.host(s.a, attempt)
	h.store(log.Span(h.welcome.GetHead().GetSeq()+1, head))
	return h
}

func TestASessionHealsOnItsTokensAfterAnyLoss(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s := r.session()
	guest := r.token(s.link(relayv1.Role_ROLE_PROMPT, time.Hour))
	viewers := append(s.watch(s.from(1)), s.watchAs(guest, watchSocket, r.b, s.from(1)))
	h := s.refill(story, 1, 3)
	viewers.expect(story, 1, 3)
	r.ok(second(r.b.Send(r.as(guest), s.command("hello"))))

	losses := [][]any{{"SCRIPT", "FLUSH"}, {"XTRIM", "perch:session:{" + s.id + "}:log", "MAXLEN", 0}}
	for _, key := range r.redis.Keys() {
		losses = append(losses, []any{"DEL", key})
	}
	equal(r, "a key of every kind is tried", len(losses) >= 12, true)
	for i, loss := range append(losses, []any{"FLUSHALL"}) {
		r.redis.Do(loss...)
		head := uint64(3 + i)
		if h.beat(story.Cursor(head)); h.must(isAnswer).GetResend() != nil {
			h = s.refill(story, head, head)
		}
		h.store(story.Span(head+1, head+1))
		viewers.expect(story, head+1, head+1)
		// A page comes from the store, where a new viewer would be served from the ring.
		page, err := r.b.History(r.as(guest), &relayv1.HistoryRequest{SessionId: s.id})
		r.ok(err)
		equal(r, fmt.Sprint("the events stored after ", loss), len(page.GetEvents()), int(head+1))
		command := s.command(fmt.Sprint(loss))
		r.ok(second(r.b.Send(r.as(guest), command)))
		for h.delivery().GetCommand().GetId() != command.GetCommand().GetId() {
		}
	}
	r.refused(second(r.issue(s.by, s.id, s.claim)), "BAD_CREDENTIAL")
}

func TestTokensThatOutliveTheirRecordsCanBeRevoked(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s, lostDevice, bob := r.session(), r.device("ann"), r.device("bob")
	lostToken, err := r.issue(lostDevice, s.id, s.claim)
	r.ok(err)
	var links [4]holder
	var tokens [4]string
	for i := range links {
		links[i] = s.link(relayv1.Role_ROLE_APPROVE, time.Hour)
		tokens[i] = r.token(links[i])
	}
	const watching, idle, otherWatching, otherIdle = 0, 1, 2, 3
	watch := func(token string) audience { return audience{s.watchAs(token, watchSocket, r.b, s.from(1))} }
	read := func(token string) error {
		return second(r.b.History(r.as(token), &relayv1.HistoryRequest{SessionId: s.id}))
	}
	revoke := func(s *session, link holder) (string, error) {
		response, err := r.a.RevokeLinks(r.as(s.owner), &relayv1.RevokeLinksRequest{SessionId: s.id, LinkId: link.sender.GetId()})
		return strings.Join(response.GetLinkIds(), " "), err
	}
	named, others, device := watch(tokens[watching]), watch(tokens[otherWatching]), watch(lostToken)

	r.redis.Do("FLUSHALL")
	r.ok(second(r.a.Login(r.as(""), s.by.login(r.invite("ann"), "ann"))))
	r.ok(second(r.a.Login(r.as(""), bob.login(r.invite("bob"), "bob"))))
	h := s.host(r.a, 1)
	h.audience(3)
	r.refused(second(revoke(r.sessionOf(bob), links[idle])), "NOT_FOUND")
	r.refused(r.revokeDevice(bob, lostDevice), "NOT_FOUND")
	r.ok(errors.Join(read(tokens[idle]), read(lostToken)))

	revoked, err := revoke(s, links[watching])
	equal(r, "the link revoked", fmt.Sprint(revoked, err), links[watching].sender.GetId()+"<nil>")
	named.ended("BAD_CREDENTIAL")
	equal(r, "the id that the host is told", h.delivery().GetRevokedId(), revoked)
	r.refused(second(revoke(s, links[idle])), "NOT_FOUND")
	r.refused(read(tokens[idle]), "BAD_CREDENTIAL")
	r.ok(read(tokens[otherIdle]))

	revoked, err = revoke(s, holder{})
	equal(r, "the links revoked", fmt.Sprint(revoked, err), links[otherWatching].sender.GetId()+"<nil>")
	others.ended("BAD_CREDENTIAL")
	r.refused(read(tokens[otherIdle]), "BAD_CREDENTIAL")
	later := watch(r.token(s.link(relayv1.Role_ROLE_VIEW, time.Hour)))

	r.ok(second(r.a.ResetKey(r.as(r.token(s.by)), &relayv1.ResetKeyRequest{KeyFingerprint: fingerprint("new")})))
	device.ended("BAD_CREDENTIAL")
	h.store(story.Span(1, 1))
	later.expect(story, 1, 1)
}

func TestALinkThatCannotBeListedDoesNotWork(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s := r.session()
	link := s.link(relayv1.Role_ROLE_VIEW, time.Hour)
	r.redis.Do("DEL", "perch:session:{"+s.id+"}:links")
	r.refused(second(r.issue(link, "", nil)), "BAD_CREDENTIAL")
}

func TestARecreatedLogResetsItsViewers(t *testing.T) {
	r := onRedis(t, relay.Config{})
	for _, head := range []uint64{5, 9} {
		s := r.session()
		viewers := s.watch(s.from(1))
		s.refill(story, 1, 5)
		viewers.expect(story, 1, 5)
		r.redis.Do("FLUSHALL")
		s.refill(rewrite, 2, head)
		viewers.ended("HISTORY_CHANGED")
		s.watch(s.from(1)).expect(rewrite, 1, head)
	}
}

func TestViewersGetEverythingWhenTheirNodeCannotSubscribe(t *testing.T) {
	for name, beat := range map[string]time.Duration{"found on resubscribing": slowBeat, "found by the timer": time.Second} {
		t.Run(name, func(t *testing.T) {
			r := onRedis(t, relay.Config{Heartbeat: beat})
			s := r.session()
			link := s.link(relayv1.Role_ROLE_VIEW, time.Hour)
			viewers, guest := s.watch(s.from(1)), s.watchAs(r.token(link), watchGRPC, r.b, s.from(2000))
			h := s.refill(story, 1, 3)
			viewers.expect(story, 1, 3)

			r.redis.Do("ACL", "SETUSER", "default", "-subscribe")
			r.redis.Do("CLIENT", "KILL", "TYPE", "pubsub")
			h.store(story.Span(4, 1000))
			r.ok(second(r.b.Send(r.as(s.owner), s.command("hello"))))
			s.revoke(link)
			audience{guest}.ended("BAD_CREDENTIAL")
			if beat == slowBeat {
				r.await("a refused redial", func() bool { return strings.Contains(r.log.String(), "NOPERM") })
				r.redis.Do("ACL", "SETUSER", "default", "+subscribe")
			}
			viewers.expect(story, 4, 1000)
			h.delivery()
		})
	}
}

func TestALostReplyFromRedisChangesNothing(t *testing.T) {
	t.Parallel()
	path := proxy.Start(t, redistest.Start(t).Addr)
	r := onRedisAt(t, relay.Config{}, "redis://"+path.Addr())
	warm := r.session()
	warm.refill(story, 1, 1)

	device, invite := newHolder("phone", relayv1.Role_ROLE_OWNER), r.invite("bob")
	dropped := path.DropReply(device.sender.GetId())
	r.ok(second(r.a.Login(r.as(""), device.login(invite, "bob"))))
	<-dropped

	s := r.sessionOf(device)
	viewers := s.watch(s.from(1))
	dropped = path.DropReply("1.1.first")
	h := s.host(r.a, 1)
	<-dropped
	marked := story.Span(1, 3)
	marked.Events[0].Sealed.KeyId = 0x7a7a7a7a
	dropped = path.DropReply("zzzz")
	h.store(marked)
	<-dropped
	h.store(story.Span(4, 4))
	h.draft(4, "end")
	for _, v := range viewers {
		var seqs []uint64
		for frame, _ := v.frame(); len(frame.GetEvents()) > 0; frame, _ = v.frame() {
			seqs = append(seqs, numbers(frame.GetEvents()...)...)
		}
		equal(r, "the events", fmt.Sprint(seqs), "[1 2 3 4]")
	}
}

func TestANodeIsAliveButUnreadyWhileRedisIsAway(t *testing.T) {
	r := onRedis(t, relay.Config{Heartbeat: time.Second})
	s := r.session()
	viewers, h := s.watch(s.from(1)), s.refill(story, 1, 3)
	viewers.expect(story, 1, 3)

	r.redis.Kill()
	h.append(story.Span(4, 4))
	r.refused(h.end(), "UNAVAILABLE")
	viewers.ended("UNAVAILABLE")
	r.refused(second(r.b.RevokeLinks(r.as(s.owner), &relayv1.RevokeLinksRequest{SessionId: s.id})), "UNAVAILABLE")
	late := r.start(r.config)
	r.await("the nodes to turn unready and hold nothing", func() bool {
		return !r.a.isReady() && !r.b.isReady() && r.a.Streams()+r.b.Streams() == 0
	})
	health, _ := late.admin("/healthz")
	equal(r, "a node started meanwhile is healthy and unready", health == http.StatusOK && !late.isReady(), true)

	r.redis.Restart()
	r.await("the nodes to be ready", func() bool { return r.a.isReady() && r.b.isReady() && late.isReady() })
	viewers = s.watch(s.after(story.Cursor(3)))
	s.refill(story, 2, 5)
	viewers.expect(story, 4, 5)
}

func TestARunningNodeStopsAtANewerFormatUntilItIsGone(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s := r.session()
	account, h := r.token(s.by), s.refill(story, 1, 3)
	r.redis.Do("SET", "perch:format", "2")
	r.await("the nodes to turn unready", func() bool { return !r.a.isReady() && !r.b.isReady() })

	h.append(story.Span(4, 4))
	outcomes := map[string]error{"an open stream": h.end()}
	for call, request := range map[string]proto.Message{
		"Host": s.hello(1, "first", 2, 0), "Watch": s.from(1), "Send": s.command("hello"), "CreateLink": s.newLink(""),
		"DeleteSession": &relayv1.DeleteSessionRequest{SessionId: s.id}, "Login": s.by.login("invite", "ann"),
	} {
		for transport, err := range s.everyWay(call, s.owner, request) {
			outcomes[call+" on "+transport] = err
		}
	}
	outcomes["ResetKey"] = second(r.a.ResetKey(r.as(account), &relayv1.ResetKeyRequest{KeyFingerprint: fingerprint("new")}))
	for what, err := range outcomes {
		if refusal := relayv1.RefusalOf(err); refusal.GetAction() != relayv1.Refusal_ACTION_RETRY || !strings.Contains(refusal.GetMessage(), "upgrade") {
			r.Errorf("%s gave %v", what, err)
		}
	}
	equal(r, "the head", r.redis.Do("HGET", "perch:session:{"+s.id+"}:meta", "seq"), "3")

	// The check must also get a new connection through.
	r.redis.Do("CLIENT", "KILL", "TYPE", "normal")
	r.redis.Do("SET", "perch:format", "1")
	r.await("the nodes to be ready", func() bool { return r.a.isReady() && r.b.isReady() })
	s.resumeAfter(3)
}

func TestViewersAreToldOfASilentHostAfterTwoHeartbeats(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s := r.session()
	meta := "perch:session:{" + s.id + "}:meta"
	h := s.host(r.a, 1)
	h.beat(story.Cursor(0))
	h.stored(0)
	field := func(name string) int64 {
		value, err := r.redis.Client.HGet(r.as(""), meta, name).Int64()
		r.ok(err)
		return value
	}
	equal(r, "how long a beat keeps the host online", field("online")-field("seen"), (2 * slowBeat).Milliseconds())

	// Nearly all that time passes. Nobody announces its end, and the stream is still open.
	var viewers audience
	r.inTime(func(left time.Duration) error {
		viewers.close()
		r.await("the feed to close", func() bool { return r.b.metric("perch_watched_sessions") == 0 })
		r.redis.Do("HSET", meta, "online", time.Now().Add(left).UnixMilli())
		viewers = s.watchEveryWay(s.from(1))
		if slices.ContainsFunc(viewers, func(v *viewer) bool { return !v.opened.GetPresence().GetHostOnline() }) {
			return errors.New("the host is offline already")
		}
		return nil
	})
	viewers.presence(false)
	equal(r, "the hosts connected", r.a.metric("perch_hosts"), 1)
}

func TestAFullRedisRefusesWritesAndStillServesAndRevokes(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s := r.session()
	link, h := s.link(relayv1.Role_ROLE_VIEW, time.Hour), s.refill(story, 1, 3)
	r.redis.Do("CONFIG", "SET", "maxmemory", "1")
	h.append(story.Span(4, 5))
	r.refused(h.end(), "STORE_FULL")
	r.refused(second(r.a.Send(r.as(s.owner), s.command("hello"))), "STORE_FULL")
	equal(r, "the refusals counted", r.a.metric(`perch_refusals_total{call="Host",reason="store_full"}`), 1)

	viewers := s.watch(s.from(1))
	viewers.expect(story, 1, 3)
	s.revoke(link)
	r.await("a new node to be ready", r.start(r.config).isReady)
	r.redis.Do("CONFIG", "SET", "maxmemory", "0")
	s.refill(story, 2, 5)
	viewers.expect(story, 4, 5)
}

func TestShutdownTellsClientsToMove(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s := r.session()
	h := s.host(r.b, 1)
	h.store(story.Span(1, 3))
	var viewers audience
	for range 10 {
		viewers = append(viewers, s.watch(s.tail(0))...)
	}
	silent, err := net.Dial("tcp", r.b.addr)
	r.ok(err)
	defer silent.Close()

	stopped := make(chan error)
	go func() { stopped <- r.b.Shutdown(context.Background()) }()
	waits := map[uint32]bool{}
	for _, v := range viewers {
		err := second(v.frame())
		r.refused(err, "DRAINING")
		waits[relayv1.RefusalOf(err).GetRetryAfterMs()] = true
	}
	r.refused(h.end(), "DRAINING")
	equal(r, "the node is ready", r.b.isReady(), false)
	equal(r, "the waits differ", len(waits) > 5, true)
	r.ok(<-stopped)
	equal(r, "the head on the other node", s.host(r.a, 2).welcome.GetHead().GetSeq(), 3)
}

// The store's contract shows a session expiring. This shows that no key is left out.
func TestRedisKeysGoWithTheirSessions(t *testing.T) {
	r := onRedis(t, relay.Config{RetentionTime: time.Hour, Heartbeat: time.Minute})
	device := r.device("ann")
	baseline := r.redis.Keys()
	s := r.sessionOf(device)
	s.link(relayv1.Role_ROLE_VIEW, 2*time.Hour)
	viewers, h := s.watch(s.from(1)), s.refill(story, 1, 3)
	r.ok(second(r.b.Send(r.as(s.owner), s.command("hello"))))
	h.take(h.delivery())
	h.hangUp()
	viewers.close()
	r.await("the channels and the audience to go", func() bool {
		return len(r.redis.Do("PUBSUB", "CHANNELS").([]any)) == 0 && r.redis.Do("EXISTS", "perch:session:{"+s.id+"}:audience") == int64(0)
	})
	added := slices.DeleteFunc(r.redis.Keys(), func(key string) bool { return slices.Contains(baseline, key) })
	equal(r, "the session has keys", len(added) > 0, true)
	for _, key := range added {
		life := r.redis.Client.PTTL(r.as(""), key).Val()
		equal(r, fmt.Sprint(key, " goes with the link, in ", life), life > 0 && life <= 2*time.Hour, true)
	}
}

// resumeAfter checks that a session goes on after a fault that may end streams.
func (s *session) resumeAfter(head uint64) {
	s.Helper()
	var h *host
	attempt := head
	s.await("the host to be let back", func() (done bool) {
		var err error
		attempt++
		h, err = s.dial(s.as(s.owner), s.a, s.hello(1, "first", attempt, 0))
		return err == nil && second(watchGRPC(s.rig, s.b, s.owner, s.tail(0))) == nil
	})
	viewers := s.watch(s.after(story.Cursor(head)))
	h.store(story.Span(h.welcome.GetHead().GetSeq()+1, head+5))
	viewers.expect(story, head+1, head+5)
	page, err := s.b.History(s.as(s.owner), &relayv1.HistoryRequest{SessionId: s.id})
	s.ok(err)
	equal(s.rig, "the events stored", len(page.GetEvents()), int(head+5))
}

func TestHeavyAFailoverThatLosesWritesIsRefilled(t *testing.T) {
	need.Heavy(t)
	sentinel := redistest.StartSentinel(t)
	r := onRedisAt(t, relay.Config{}, sentinel.URL())
	s := r.session()
	h := s.refill(story, 1, 5)
	sentinel.Failover(func() { h.store(story.Span(6, 10)) })
	equal(r, "the head after the failover", sentinel.Master.Do("HGET", "perch:session:{"+s.id+"}:meta", "seq"), "5")
	s.resumeAfter(10)
}

func TestARevocationThatRedisLosesIsMadeAgain(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s := r.session()
	link := s.link(relayv1.Role_ROLE_VIEW, time.Hour)
	token, before := r.token(link), map[string]any{}
	for _, key := range r.redis.Keys() {
		before[key] = r.redis.Do("DUMP", key)
	}
	s.revoke(link)
	// This is what a replica that missed the revocation holds.
	_, err := r.redis.Client.TxPipelined(r.as(""), func(tx redis.Pipeliner) error {
		tx.FlushAll(r.as(""))
		for key, dump := range before {
			tx.Do(r.as(""), "RESTORE", key, 0, dump)
		}
		return nil
	})
	r.ok(err)
	r.await("the link to be refused", func() bool { return outcome(second(r.issue(link, "", nil))) == "BAD_CREDENTIAL" })
	r.refused(second(watchGRPC(r, r.b, token, s.from(1))), "BAD_CREDENTIAL")
	r.token(s.by)
}

func TestARevocationIsNotReportedDoneUntilAReplicaHasIt(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s, replica, path := r.session(), redistest.Start(t), proxy.Start(t, r.redis.Addr)
	link, lost, account := s.link(relayv1.Role_ROLE_VIEW, time.Hour), r.device("ann"), r.token(s.by)
	// Redis would otherwise give the replica up after a minute.
	r.redis.Do("CONFIG", "SET", "repl-timeout", 3600)
	host, port, _ := net.SplitHostPort(path.Addr())
	replica.Do("REPLICAOF", host, port)
	r.await("the replica to follow", func() bool { return replica.Do("EXISTS", "perch:user:ann") == int64(1) })
	r.await("the master to list it", func() bool { return strings.Contains(r.redis.Do("INFO", "replication").(string), "state=online") })
	revoke := func() []error {
		return []error{
			second(r.a.RevokeLinks(r.as(s.owner), &relayv1.RevokeLinksRequest{SessionId: s.id, LinkId: link.sender.GetId()})),
			r.revokeDevice(s.by, lost),
			second(r.a.ResetKey(r.as(account), &relayv1.ResetKeyRequest{KeyFingerprint: fingerprint("new")})),
			second(r.a.DeleteSession(r.as(s.owner), &relayv1.DeleteSessionRequest{SessionId: s.id})),
		}
	}

	path.Stall(proxy.All)
	for _, err := range revoke() {
		r.refused(err, "UNAVAILABLE")
		equal(r, err.Error()+" names the cause", strings.Contains(err.Error(), "no replica"), true)
	}
	for _, revoked := range []holder{link, lost} {
		r.refused(second(r.issue(revoked, "", nil)), "BAD_CREDENTIAL")
	}
	path.Heal()
	r.await("a repeat to succeed", func() bool { return errors.Join(revoke()...) == nil })
	for _, revoked := range []holder{link, lost} {
		r.ok(replica.Client.ZScore(r.as(""), "perch:revoked", revoked.sender.GetId()).Err())
	}
}

func TestHeavyARevocationOutlivesAFailover(t *testing.T) {
	need.Heavy(t)
	sentinel := redistest.StartSentinel(t)
	r := onRedisAt(t, relay.Config{}, sentinel.URL())
	s := r.session()
	revoked, kept := s.link(relayv1.Role_ROLE_VIEW, time.Hour), s.link(relayv1.Role_ROLE_VIEW, time.Hour)
	sentinel.Failover(func() { s.revoke(revoked) })
	r.await("only the revoked link to be refused", func() bool {
		return second(r.issue(kept, "", nil)) == nil && outcome(second(r.issue(revoked, "", nil))) == "BAD_CREDENTIAL"
	})
	equal(r, "the failover lost the revocation", strings.Contains(r.log.String(), "made again"), true)
}

func TestHeavyASessionFollowsItsSlot(t *testing.T) {
	need.Heavy(t)
	cluster := redistest.StartCluster(t)
	r := onRedisAt(t, relay.Config{}, cluster.URL())
	s := r.session()
	s.refill(story, 1, 5)
	for _, head := range []uint64{5, 10, 15} {
		cluster.MoveSlot(s.id)
		s.resumeAfter(head)
	}
}
