package seal_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/rules"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

var update = flag.Bool("update", false, "write new vectors")

const vectorsPath = "../../../testdata/vectors/sealing.json"

// vectors is shared with the web viewer's tests. Bytes are base64, and messages protojson.
type vectors struct {
	Account      seal.Account    `json:"account"`
	Fingerprint  []byte          `json:"fingerprint"`
	Session      string          `json:"session"`
	Claim        []byte          `json:"claim"`
	ReadKey      []byte          `json:"readKey"`
	Sender       json.RawMessage `json:"sender"`
	ControlKey   []byte          `json:"controlKey"`
	Secret       string          `json:"secret"`
	CredentialID string          `json:"credentialId"`
	Relay        string          `json:"relay"`
	ViewLink     string          `json:"viewLink"`
	ControlLink  string          `json:"controlLink"`
	Payloads     []payload       `json:"payloads"`
	Request      json.RawMessage `json:"request"`
	Digest       []byte          `json:"digest"`
}

type payload struct {
	Kind   string          `json:"kind"`
	Number uint64          `json:"number"`
	ID     string          `json:"id"`
	Key    string          `json:"key"`
	Plain  string          `json:"plain"`
	Sealed json.RawMessage `json:"sealed"`
}

// derive fills in all that follows from the account, session, sender, secret and request.
func derive(t *testing.T, v vectors) (vectors, map[string]*seal.Key) {
	t.Helper()
	sender, request := &relayv1.Sender{}, &sessionv1.Request{}
	if err := errors.Join(protojson.Unmarshal(v.Sender, sender), protojson.Unmarshal(v.Request, request)); err != nil {
		t.Fatal(err)
	}
	read, control := v.Account.ReadKey(v.Session), v.Account.ControlKey(v.Session, sender)
	v.Fingerprint, v.Claim, v.ReadKey, v.ControlKey = v.Account.Fingerprint(), v.Account.Claim(v.Session), read.Bytes(), control.Bytes()
	v.CredentialID, v.Digest = ids.Credential(v.Secret), rules.Digest(request)
	v.ViewLink = link.Session{Relay: v.Relay, ID: v.Session, Secret: v.Secret, Read: read}.String()
	v.ControlLink = link.Session{Relay: v.Relay, ID: v.Session, Secret: v.Secret, Read: read, Control: control}.String()
	return v, map[string]*seal.Key{"read": read, "control": control}
}

func writeVectors(t *testing.T) {
	v := vectors{
		Account: sha256.Sum256([]byte("an example")), Relay: "https://relay.example.com/tools/perch",
		Secret:  base64.RawURLEncoding.EncodeToString([]byte("sixteen  bytes!!")),
		Request: []byte(`{"id":"r-1","text":"why","call":{"name":"Edit","subject":"ü.txt","inputJson":"{}","diffs":[{"path":"ü.txt","patch":"+é"}]},"questions":[{"text":"どれ?"}]}`),
	}
	v.Session = v.Account.NewSession()
	v.Sender = []byte(`{"id":"` + ids.Credential(v.Secret) + `","role":"ROLE_APPROVE","name":"Démo 会","expiresUnix":"4102444800"}`)
	v, keys := derive(t, v)
	const id = "0b0e5f5e-7c1d-4a52-9d0b-3f6f1d2c8e11"
	for _, at := range []seal.Place{seal.Event(1<<40+7, id), seal.Draft(12), seal.Push(), seal.Command(id), seal.Reply(id)} {
		p := payload{Kind: at.Kind, Number: at.Number, ID: at.ID, Key: "read", Plain: "héllo 🌍 " + at.Kind}
		if at.Kind == "command" || at.Kind == "reply" {
			p.Key = "control"
		}
		p.Sealed, _ = protojson.Marshal(keys[p.Key].Seal(at, []byte(p.Plain)))
		v.Payloads = append(v.Payloads, p)
	}
	text, _ := json.MarshalIndent(v, "", "  ")
	if err := os.WriteFile(vectorsPath, append(text, '\n'), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestVectors(t *testing.T) {
	if *update {
		writeVectors(t)
	}
	var want vectors
	text, err := os.ReadFile(vectorsPath)
	if err := errors.Join(err, json.Unmarshal(text, &want)); err != nil {
		t.Fatal(err)
	}
	got, keys := derive(t, want)
	if derived, _ := json.MarshalIndent(got, "", "  "); !bytes.Equal(derived, bytes.TrimSpace(text)) {
		t.Errorf("derived\n%s\nwant\n%s", derived, text)
	}
	if !ids.Proves(want.Claim, want.Session) || seal.NewAccount().Claim(want.Session) != nil {
		t.Error("the session must be claimed by its account and no other")
	}

	for _, p := range want.Payloads {
		sealed, key, at := &relayv1.Sealed{}, keys[p.Key], seal.Place{Kind: p.Kind, Number: p.Number, ID: p.ID}
		if err := protojson.Unmarshal(p.Sealed, sealed); err != nil {
			t.Fatal(err)
		}
		if plain, err := key.Open(at, sealed); string(plain) != p.Plain {
			t.Errorf("%s opened as %q, %v", p.Kind, plain, err)
		}
		for _, elsewhere := range []seal.Place{
			{Kind: "other", Number: at.Number, ID: at.ID}, {Kind: at.Kind, Number: at.Number + 1, ID: at.ID}, {Kind: at.Kind, Number: at.Number, ID: at.ID + "x"},
		} {
			if _, err := key.Open(elsewhere, sealed); !errors.Is(err, seal.ErrDamaged) {
				t.Errorf("%s at %v: %v", p.Kind, elsewhere, err)
			}
		}
		if _, err := seal.NewKey("another session", [seal.KeySize]byte(key.Bytes())).Open(at, sealed); !errors.Is(err, seal.ErrDamaged) {
			t.Errorf("%s in another session: %v", p.Kind, err)
		}
		if _, err := seal.NewAccount().ReadKey(want.Session).Open(at, sealed); !errors.Is(err, seal.ErrWrongKey) {
			t.Errorf("%s with another key: %v", p.Kind, err)
		}
	}
}
