// Package metrics holds a node's Prometheus metrics. Every label comes from a
// fixed set, never from a client.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics is one node's set. New describes each.
type Metrics struct {
	registry *prometheus.Registry

	Hosts, Viewers, Feeds, StoreUp                      prometheus.Gauge
	EventsStored, BytesStored, EventsDelivered, Resends prometheus.Counter
	Commands, Repairs                                   prometheus.Counter
	AppendSeconds, DeliverySeconds                      prometheus.Histogram
	FellBack                                            *prometheus.CounterVec

	resets, storeErrors     prometheus.Counter
	refusals, drops, pushes *prometheus.CounterVec
}

// Drop names why something was let go.
type Drop string

// The reasons for a drop. None of them loses an event.
const (
	DraftEarly     Drop = "draft_before_its_event"
	ViewerBacklog  Drop = "viewer_backlog"
	FeedBacklog    Drop = "feed_backlog"
	SilentHost     Drop = "silent_host"
	SilentViewer   Drop = "silent_viewer"
	Stranger       Drop = "too_many_without_a_token"
	Unfinished     Drop = "too_many_unfinished_requests"
	UnreadableItem Drop = "unreadable_command"
)

// New returns metrics on a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(prometheus.WrapRegistererWithPrefix("perch_", registry))
	gauge := func(name, help string) prometheus.Gauge {
		return auto.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	counter := func(name, help string) prometheus.Counter {
		return auto.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	m := &Metrics{
		registry:        registry,
		Hosts:           gauge("hosts", "Open host streams."),
		Viewers:         gauge("viewers", "Open viewer streams."),
		Feeds:           gauge("watched_sessions", "Sessions with a viewer on this node."),
		StoreUp:         gauge("store_up", "1 if the store answered its last check."),
		EventsStored:    counter("events_stored_total", "Events appended to the store."),
		BytesStored:     counter("stored_bytes_total", "Bytes of events appended to the store."),
		EventsDelivered: counter("events_delivered_total", "Events written to viewers."),
		Resends:         counter("resends_total", "Times that a host was asked to refill the store."),
		Commands:        counter("commands_total", "Commands put in an inbox."),
		Repairs:         counter("feed_repairs_total", "Times that a feed dropped its ring because the store disagreed with it."),
		AppendSeconds: auto.NewHistogram(prometheus.HistogramOpts{
			Name: "append_seconds", Help: "Time that the store took over an append.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 8),
		}),
		DeliverySeconds: auto.NewHistogram(prometheus.HistogramOpts{
			Name: "delivery_seconds", Help: "Time from live events reaching a feed until they were written to its viewers, or to one that lagged.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
		}),
		FellBack: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "fallbacks_total", Help: "Connections and polls on a fallback transport.",
		}, []string{"transport"}),
		resets:      counter("resets_total", "Viewers told to start again, because their place was trimmed or the history changed."),
		storeErrors: counter("store_errors_total", "Calls and streams that failed because the store was full or out of reach."),
		refusals: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "refusals_total", Help: "Calls refused and streams ended by the relay.",
		}, []string{"call", "reason"}),
		pushes: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "pushes_total", Help: "Notifications from hosts, by what became of them.",
		}, []string{"outcome"}),
		drops: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "drops_total", Help: "Messages and connections let go.",
		}, []string{"reason"}),
	}
	// A series that starts at zero shows its first rise in rate().
	for _, transport := range []string{"tunnel", "sse", "poll"} {
		m.FellBack.WithLabelValues(transport)
	}
	for _, reason := range []Drop{DraftEarly, ViewerBacklog, FeedBacklog, SilentHost, SilentViewer, Stranger, Unfinished, UnreadableItem} {
		m.drops.WithLabelValues(string(reason))
	}
	m.refusals.WithLabelValues("Host", "store_full")
	m.pushes.WithLabelValues("sent")
	return m
}

// WatchCertificate adds the expiry of the node's TLS certificate.
func (m *Metrics) WatchCertificate(expires func() time.Time) {
	m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "perch_certificate_expiry_timestamp_seconds", Help: "When the TLS certificate that is being served expires.",
	}, func() float64 { return float64(expires().Unix()) }))
}

// Refused counts a refusal.
func (m *Metrics) Refused(call, reason string) {
	m.refusals.WithLabelValues(call, reason).Inc()
	switch reason {
	case "trimmed", "history_changed":
		m.resets.Inc()
	case "store_full", "unavailable":
		m.storeErrors.Inc()
	}
}

// Pushed counts a notification: sent, looking, dropped, dead or failed.
func (m *Metrics) Pushed(outcome string) { m.pushes.WithLabelValues(outcome).Inc() }

// Dropped counts a drop.
func (m *Metrics) Dropped(reason Drop) { m.drops.WithLabelValues(string(reason)).Inc() }

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
