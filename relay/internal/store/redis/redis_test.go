package redis_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/proxy"
	"github.com/perch/perch/internal/testkit/redistest"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/store/redis"
	"github.com/perch/perch/relay/internal/store/storetest"
)

// contract runs the suite with a prefix for each case. The URL has a query.
func contract(t *testing.T, url string) {
	storetest.Run(t, func(t *testing.T, retention store.Retention) store.Store {
		s, err := redis.Open(url+"&prefix=team:"+rand.Text(), retention, slog.Default())
		if err != nil {
			t.Fatal(err)
		}
		return s
	})
}

// The user has only the rights that the manual asks for.
func TestContract(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Do("ACL", "SETUSER", "perch", "on", ">p@ss/word", "~team:*", "&team:*", "+@all", "-@dangerous")
	contract(t, "redis://perch:p%40ss%2Fword@"+server.Addr+"/3?")
}

func TestHeavyContractUnderSentinel(t *testing.T) {
	need.Heavy(t)
	contract(t, redistest.StartSentinel(t).URL())
}

func TestHeavyContractOnACluster(t *testing.T) {
	need.Heavy(t)
	contract(t, redistest.StartCluster(t).URL())
}

func check(t *testing.T, url string) error {
	s, err := redis.Open(url, store.Retention{Bytes: 1, Time: time.Hour}, slog.Default())
	if err != nil {
		return err
	}
	defer s.Close()
	// A busy machine can outlast a dial's deadline. A node then checks again, too.
	for range 10 {
		err = s.Check(t.Context())
		if late, ok := errors.AsType[net.Error](err); !ok || !late.Timeout() {
			break
		}
	}
	return err
}

func TestABadURLIsExplainedWithoutItsPassword(t *testing.T) {
	for url, advice := range map[string]string{
		"127.0.0.1:1":                                        "must look like redis://",
		"http://:hunter2@127.0.0.1:1":                        "must look like redis://",
		"redis://:hunter2/x@127.0.0.1:1?other=1":             "an option",
		"redis+cluster://:hunter2@127.0.0.1:1,":              "must look like redis://",
		"redis://:hunter2@127.0.0.1:1/first":                 "must look like redis://",
		"redis://:hunter2@127.0.0.1:1?master_name=main":      "master_name, sentinel_username",
		"redis://:hunter2@127.0.0.1:1,127.0.0.1:2":           "redis+sentinel or redis+cluster",
		"redis://:hunter2@127.0.0.1:1?prefix={a}":            "braces",
		"redis+sentinel://:hunter2@127.0.0.1:1,127.0.0.1:2":  "?master_name=NAME",
		"redis+cluster://:hunter2@127.0.0.1:1/2":             "no database numbers",
		"rediss://:hunter2@127.0.0.1:1?ca_file=missing.file": "missing.file",
	} {
		_, err := redis.Open(url, store.Retention{}, slog.Default())
		if err == nil || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", url, err, advice)
		}
	}
}

func TestWrongSettingsAreToldFromAnOutage(t *testing.T) {
	t.Parallel()
	plain, locked := redistest.Start(t), redistest.Start(t, "--requirepass", "right")
	cluster := redistest.Start(t, "--cluster-enabled", "yes", "--cluster-port", process.ReservePort(t))
	cluster.Do("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
	plain.Do("SET", "newer:format", "2")
	plain.Do("ACL", "SETUSER", "mute", "on", ">word", "~*", "+@all")
	for url, advice := range map[string]string{
		locked.URL():                      "user and password",
		"redis://:wrong@" + locked.Addr:   "user and password",
		"redis://mute:word@" + plain.Addr: "keys and channels",
		plain.URL() + "/99":               "database number",
		plain.URL() + "?prefix=newer":     "upgrade Perch",
		"redis+cluster://" + plain.Addr:   "not a Cluster",
		cluster.URL():                     "use the scheme redis+cluster",
	} {
		if err := check(t, url); !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: got %v, want %q", url, err, advice)
		}
	}
	if err := check(t, "redis://:right@"+locked.Addr); err != nil {
		t.Error(err)
	}
	plain.Kill()
	if err := check(t, plain.URL()); err == nil || errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), plain.Addr) {
		t.Errorf("an outage gave %v", err)
	}
}

func TestTLSWithAPrivateAuthorityAndAClientCertificate(t *testing.T) {
	t.Parallel()
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	template.Subject.CommonName = "redis"
	certDER, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, _ := x509.MarshalPKCS8PrivateKey(key)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600)
	edited := filepath.Join(t.TempDir(), "saved+on+windows.pem")
	os.WriteFile(edited, []byte("\uFEFF"+strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), "\n", "\r\n")), 0o600)
	os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600)
	port := process.ReservePort(t)
	redistest.Start(t, "--tls-port", port, "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-ca-cert-file", certFile)

	url := "rediss://127.0.0.1:" + port + "?cert_file=" + edited + "&key_file=" + keyFile
	if err := check(t, url+"&ca_file="+edited); err != nil {
		t.Error(err)
	}
	if err := check(t, url); !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), "ca_file") {
		t.Errorf("an unknown authority gave %v", err)
	}
}

func TestAChangeToAnAccountWaitsForAReplica(t *testing.T) {
	t.Parallel()
	master, replica := redistest.Start(t), redistest.Start(t)
	master.Do("ACL", "SETUSER", "perch", "on", ">a/b+c=", "~perch:*", "&perch:*", "+@all", "-@dangerous", "+role")
	var log strings.Builder
	s, err := redis.Open("redis://perch:a/b+c=@"+master.Addr, store.Retention{}, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	revoke := func(id string) (waited, warned bool) {
		master.Do("CONFIG", "RESETSTAT")
		if err := s.Revoke(t.Context(), &relayv1.Credential{Sender: &relayv1.Sender{Id: id}}, time.Hour); err != nil {
			t.Fatal(err)
		}
		return strings.Contains(master.Do("INFO", "commandstats").(string), "cmdstat_wait:"), strings.Contains(log.String(), "no replica")
	}
	if waited, _ := revoke("alone"); waited {
		t.Error("it waited with no replica")
	}
	path := proxy.Start(t, master.Addr)
	host, port, _ := net.SplitHostPort(path.Addr())
	replica.Do("REPLICAOF", host, port)
	process.Await(t, "the replica to follow", func() bool { return strings.Contains(master.Do("INFO", "replication").(string), "state=online") })
	// A busy machine may make the replica late, which is then reported.
	if waited, warned := revoke("followed"); !waited || !warned && replica.Client.ZScore(t.Context(), "perch:revoked", "followed").Err() != nil {
		t.Errorf("the replica lacks the revocation (waited: %v)", waited)
	}
	path.Stall(proxy.All)
	if _, warned := revoke("stalled"); !warned {
		t.Error("a stalled replica was not reported")
	}
}

// In a Cluster, the record and its revocation are on shards that fail over apart.
func TestARevokedRecordThatComesBackIsRemovedAgain(t *testing.T) {
	t.Parallel()
	s, err := redis.Open(redistest.Start(t).URL(), store.Retention{}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	ctx, device := t.Context(), &relayv1.Credential{Sender: &relayv1.Sender{Id: "stolen"}, User: "ann"}
	revokeErr := s.Revoke(ctx, device, time.Hour)
	_, addErr := s.AddCredential(ctx, device)
	if err := errors.Join(revokeErr, addErr, s.Check(ctx)); err != nil {
		t.Fatal(err)
	}
	if record, err := s.Credential(ctx, "stolen"); record != nil || err != nil {
		t.Errorf("the record is %v (%v), want none", record, err)
	}
}
