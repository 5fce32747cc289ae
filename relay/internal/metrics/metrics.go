// Package metrics holds a node's Prometheus metrics. Every label comes from a
// fixed set, never from a client.
package metrics

import (
	"net/http"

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
	AppendSeconds                                       prometheus.Histogram

	refusals, drops *prometheus.CounterVec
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
	return &Metrics{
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
		refusals: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "refusals_total", Help: "Calls refused and streams ended by the relay.",
		}, []string{"call", "reason"}),
		drops: auto.NewCounterVec(prometheus.CounterOpts{
			Name: "drops_total", Help: "Messages and connections let go.",
		}, []string{"reason"}),
	}
}

// Refused counts a refusal.
func (m *Metrics) Refused(call, reason string) { m.refusals.WithLabelValues(call, reason).Inc() }

// Dropped counts a drop.
func (m *Metrics) Dropped(reason Drop) { m.drops.WithLabelValues(string(reason)).Inc() }

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
