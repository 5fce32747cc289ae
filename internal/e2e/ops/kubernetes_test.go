//go:build unix

package ops

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
)

// A cluster is a real API server with no nodes.
type cluster struct {
	t      *testing.T
	config string
}

func startCluster(t *testing.T) cluster {
	ca, dir := newAuthority(t), t.TempDir()
	etcd, peer, address := "http://"+freeAddress(t), "http://"+freeAddress(t), freeAddress(t)
	store := run(t, "", tool(t, "etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", peer,
		"--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	awaitPort(t, store, strings.TrimPrefix(etcd, "http://"))
	server := run(t, "", tool(t, "kube-apiserver"), "--etcd-servers", etcd, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
		"--secure-port", portOf(address), "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.96.0.0/24",
		"--tls-cert-file", ca.certFile, "--tls-private-key-file", ca.keyFile,
		"--service-account-issuer", "https://localhost", "--service-account-key-file", ca.certFile, "--service-account-signing-key-file", ca.keyFile,
		"--token-auth-file", write(t, dir, "tokens.csv", "test,admin,admin,system:masters\n"))
	awaitPort(t, server, address)
	c := cluster{t, write(t, dir, "config", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": "https://%s", "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"token": "test"}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`, address, ca.file))}
	c.await("the API server", "get", "--raw", "/readyz")
	return c
}

// await rests between attempts, which would otherwise take a core from the server.
func (c cluster) await(what string, args ...string) {
	c.t.Helper()
	process.Await(c.t, what, func() bool {
		time.Sleep(time.Second)
		return c.kubectl("", args...).Wait() == 0
	})
}

func (c cluster) kubectl(stdin string, args ...string) *process.Process {
	return run(c.t, stdin, tool(c.t, "kubectl"), append([]string{"--kubeconfig", c.config}, args...)...)
}

// dryRun fails on warnings too, since that is how pod security judges a Deployment.
func (c cluster) dryRun(manifests string) *process.Process {
	return c.kubectl(manifests, "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=json", "--filename=-")
}

func render(t *testing.T, dir string) string {
	return run(t, "", tool(t, "kustomize"), "build", dir).Succeeds()
}

// It runs alone, since an API server needs most of a small machine to start.
func TestHeavyKubernetes(t *testing.T) {
	need.Heavy(t)
	c, k8s := startCluster(t), filepath.Join(root, "deploy/k8s")
	crds := need.File(t, filepath.Join(root, ".tools/crds"), "from .ci/install-deploy-tools")
	c.kubectl("", "create", "--filename", crds).Succeeds()
	// A new kind is established some time before kubectl can discover it.
	c.await("the new kinds", "get", "gateways,httproutes,podmonitors,prometheusrules")
	c.kubectl("", "apply", "--filename", k8s+"/base/namespace.yaml").Succeeds()

	var passed int
	must(t, filepath.WalkDir(k8s, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "kustomization.yaml" {
			c.dryRun(render(t, filepath.Dir(path))).Succeeds()
			passed++
		}
		return err
	}))
	if passed < 7 {
		t.Errorf("found only %d kustomizations", passed)
	}
	example := render(t, k8s+"/example")
	refused(t, c.dryRun(adapt(t, example, "readinessProbe", "readynessProbe")), "unknown field")
	refused(t, c.dryRun(adapt(t, example, "allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true")), `PodSecurity "restricted`)

	secret := command(t, "bash", "-ec", documented(t, "kubernetes.md", "create secret generic"))
	secret.Env = append(secret.Env, "KUBECONFIG="+c.config)
	process.Start(t, secret).Succeeds()
	var stored struct{ Data map[string][]byte }
	must(t, json.Unmarshal([]byte(c.kubectl("", "--namespace=perch", "get", "secret/perch", "--output=json").Succeeds()), &stored))
	var rendered manifests
	must(t, json.Unmarshal([]byte(c.dryRun(example).Succeeds()), &rendered))
	rendered.secret = stored.Data
	startsAndAnswersProbes(t, rendered)
}

// startsAndAnswersProbes plays the kubelet. It changes only addresses and the volume.
func startsAndAnswersProbes(t *testing.T, rendered manifests) {
	relay, redis := rendered.container(t, "Deployment"), rendered.container(t, "StatefulSet")
	ports, redisAddress := map[string]string{}, freeAddress(t)
	args, variables := rendered.expand(t, relay)
	line := strings.Join(args, " ")
	for _, port := range relay.Ports {
		ports[port.Name] = freeAddress(t)
		line = adapt(t, line, fmt.Sprint("=:", port.ContainerPort), "="+ports[port.Name])
	}
	inPod := func(args ...string) *process.Process {
		cmd := command(t, self, args...)
		cmd.Env = strings.Split(adapt(t, strings.Join(variables, "\n"), "perch-redis:6379", redisAddress), "\n")
		return process.Start(t, cmd)
	}
	node := inPod(strings.Fields(line)...)
	awaitProbe := func(p httpProbe, want int) {
		process.Await(t, fmt.Sprint(p.HTTPGet.Path, " to answer ", want), func() bool {
			status, _ := get(http.DefaultClient, "http://"+ports[p.HTTPGet.Port]+p.HTTPGet.Path)
			return status == want
		})
	}
	awaitProbe(relay.LivenessProbe, http.StatusOK)
	awaitProbe(relay.ReadinessProbe, http.StatusServiceUnavailable)

	args, _ = rendered.expand(t, redis)
	args[slices.Index(args, "/data")] = t.TempDir()
	run(t, "", need.Program(t, redis.Command[0]), append(args, "--bind", "127.0.0.1", "--port", portOf(redisAddress))...)
	awaitProbe(relay.ReadinessProbe, http.StatusOK)

	invite := inPod("relay", "invite", "ada").Succeeds()
	matches(t, invite, "^https://perch.example.com/login#")
	m := newMachine(t).With("PERCH_RELAY=" + ports["http"])
	m.Run("login", invite)
	converse(t, m)
	node.Signal(syscall.SIGTERM)
	node.Succeeds()
}

type manifests struct {
	Items []struct {
		Kind     string
		Metadata named
		Data     map[string]string
		Spec     struct {
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}
	secret map[string][]byte
}

type named struct{ Name string }

type httpProbe struct{ HTTPGet struct{ Path, Port string } }

type container struct {
	Command, Args []string
	EnvFrom       []struct{ ConfigMapRef, SecretRef named }
	Env           []struct {
		Name, Value string
		ValueFrom   struct{ SecretKeyRef struct{ Name, Key string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	ReadinessProbe, LivenessProbe httpProbe
}

func (m manifests) container(t *testing.T, kind string) container {
	for _, item := range m.Items {
		if item.Kind == kind {
			return item.Spec.Template.Spec.Containers[0]
		}
	}
	t.Fatalf("no %s was rendered", kind)
	return container{}
}

// expand returns a container's arguments and variables, with each $(NAME) filled in.
func (m manifests) expand(t *testing.T, c container) (args, variables []string) {
	var known []string
	fill := func(text string) string { return strings.NewReplacer(known...).Replace(text) }
	set := func(name, value string) {
		variables, known = append(variables, name+"="+value), append(known, "$("+name+")", value)
	}
	for _, from := range c.EnvFrom {
		for _, item := range m.Items {
			if item.Kind == "ConfigMap" && item.Metadata == from.ConfigMapRef {
				for name, value := range item.Data {
					set(name, value)
				}
			}
		}
		if from.SecretRef.Name == "perch" {
			for name, value := range m.secret {
				set(name, string(value))
			}
		}
	}
	for _, variable := range c.Env {
		if from := variable.ValueFrom.SecretKeyRef; from.Key == "" {
			set(variable.Name, fill(variable.Value))
		} else if value, ok := m.secret[from.Key]; ok && from.Name == "perch" {
			set(variable.Name, string(value))
		} else {
			t.Fatalf("the documented secret has no %v", from)
		}
	}
	for _, arg := range c.Args {
		args = append(args, fill(arg))
	}
	return args, variables
}
