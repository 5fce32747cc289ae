//go:build unix

package ops

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/need"
)

const monitoring = "deploy/k8s/overlays/prometheus"

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(read(t, root, monitoring, "dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

func TestAlertsAndDashboardNameOnlyRealMetrics(t *testing.T) {
	t.Parallel()
	metrics := startNode(t, newAuthority(t).relayFlags()...).metrics()
	for source, text := range map[string]string{
		"the dashboard": strings.Join(dashboardQueries(t), "\n"),
		"the alerts":    read(t, root, monitoring, "alerts.yaml"),
	} {
		// Every name with an underscore, but for PromQL's own.
		names := regexp.MustCompile(`\b[a-z]+(_[a-z]+)+\b`).FindAllString(strings.ReplaceAll(text, "histogram_quantile", ""), -1)
		if len(names) < 5 {
			t.Errorf("found only %q in %s", names, source)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]|reason="` + name + `"`).MatchString(metrics) {
				t.Errorf("%s: a node has no %s", source, name)
			}
		}
	}
}

func TestHeavyPromtoolAcceptsTheMetricsRulesAndQueries(t *testing.T) {
	need.Heavy(t)
	t.Parallel()
	promtool, dir := need.Program(t, "promtool"), t.TempDir()
	run(t, startNode(t, newAuthority(t).relayFlags()...).metrics(), promtool, "check", "metrics").Succeeds()

	run(t, "", "bash", "-ec", "cd "+dir+"\n"+adapt(t, documented(t, "self-hosting.md", "sed -n"), "deploy/", root+"/deploy/")).Succeeds()
	matches(t, run(t, "", promtool, "check", "rules", dir+"/perch.rules.yaml").Succeeds(), `SUCCESS: [1-9]\d* rules`)

	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range dashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, query)
	}
	run(t, "", promtool, "check", "rules", write(t, dir, "dashboard.yaml", rules)).Succeeds()
}
