package relay_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/redistest"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
)

// A browser holds a subscription's keys, and opens messages as RFC 8291 says.
type browser struct {
	key  *ecdh.PrivateKey
	auth []byte
}

func (b browser) open(r *rig, body []byte) *relayv1.PushMessage {
	salt, senderKey, ciphertext := body[:16], body[21:86], body[86:]
	sender, err := ecdh.P256().NewPublicKey(senderKey)
	r.ok(err)
	shared, _ := b.key.ECDH(sender)
	secret, _ := hkdf.Key(sha256.New, shared, b.auth, "WebPush: info\x00"+string(b.key.PublicKey().Bytes())+string(senderKey), 32)
	key, _ := hkdf.Key(sha256.New, secret, salt, "Content-Encoding: aes128gcm\x00", 16)
	nonce, _ := hkdf.Key(sha256.New, secret, salt, "Content-Encoding: nonce\x00", 12)
	block, _ := aes.NewCipher(key)
	gcm, _ := cipher.NewGCM(block)
	padded, err := gcm.Open(nil, nonce, ciphertext, nil)
	r.ok(err)
	message := &relayv1.PushMessage{}
	r.ok(proto.Unmarshal([]byte(strings.TrimSuffix(strings.TrimRight(string(padded), "\x00"), "\x02")), message))
	return message
}

func TestPushReachesTheOwnerUnlessTheyAreLooking(t *testing.T) {
	type post struct {
		*http.Request
		body []byte
	}
	t.Parallel()
	posts := make(chan post, 10)
	var wasBusy atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		posts <- post{request, body}
		switch request.URL.Path {
		case "/gone":
			w.WriteHeader(http.StatusGone)
		case "/busy":
			if !wasBusy.Swap(true) {
				w.Header().Set("Retry-After", "0")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		case "/moved":
			http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
		}
	}))
	defer service.Close()
	r := onRedisAt(t, relay.Config{PushServices: []string{service.URL}}, redistest.Start(t).URL())
	s := r.session()
	key, _ := ecdh.P256().GenerateKey(rand.Reader)
	phone, h := browser{key, ids.Random(16)}, s.host(r.a, 1)
	subscribe := func(path string) (dead bool) {
		response, err := r.b.SetPush(r.as(r.token(s.by)), &relayv1.SetPushRequest{
			Subscription: &relayv1.PushSubscription{Endpoint: service.URL + path, P256Dh: key.PublicKey().Bytes(), Auth: phone.auth},
		})
		r.ok(err)
		return response.GetDead()
	}
	push := func(text string) {
		h.send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Push{Push: &relayv1.Push{Sealed: sealed(text)}}})
		h.beat(story.Cursor(0))
		h.stored(0)
	}
	expect := func(path, text string) post {
		select {
		case p := <-posts:
			equal(r, "the size, which Firefox on Android bounds", len(p.body), 2048)
			message := phone.open(r, p.body)
			equal(r, "the push", p.URL.Path+" "+message.GetSessionId()+" "+string(message.GetSealed().GetPayload()), path+" "+s.id+" "+text)
			return p
		case <-time.After(process.Patience):
			r.Fatal("no push came")
			return post{}
		}
	}

	subscribe("/phone")
	looking := s.from(1)
	looking.Looking = true
	s.watch(s.from(1))
	s.watchAs(r.token(s.link(relayv1.Role_ROLE_APPROVE, time.Hour)), watchSocket, r.b, looking)
	owner := s.watchAs(s.owner, watchSocket, r.b, looking)
	h.audience(4)
	push("seen already")
	owner.close()
	h.audience(3)
	largest := strings.Repeat("x", 1536)
	push(largest + "x")
	push(largest)
	described, err := r.b.DescribeRelay(r.as(""), &relayv1.DescribeRelayRequest{})
	r.ok(err)
	signedWith := "k=" + base64.RawURLEncoding.EncodeToString(described.GetPushKey())
	equal(r, "the push names the relay's key", strings.HasSuffix(expect("/phone", largest).Header.Get("Authorization"), signedWith), true)

	subscribe("/busy")
	push("repeated")
	expect("/busy", "repeated")
	expect("/busy", "repeated")
	subscribe("/moved")
	push("not followed")
	expect("/moved", "not followed")
	subscribe("/gone")
	push("lost")
	expect("/gone", "lost")
	r.await("the subscription to be dead", func() bool { return subscribe("/gone") })
	equal(r, "a fresh subscription is dead", subscribe("/fresh"), false)
	push("again")
	expect("/fresh", "again")
	equal(r, "the log holds an endpoint", strings.Contains(r.log.String(), "/moved"), false)
}
