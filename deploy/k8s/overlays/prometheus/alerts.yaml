apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: perch
spec:
  groups:
    - name: perch
      rules:
        - alert: PerchDown
          expr: absent(up{job="perch"} == 1)
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: No relay node answers Prometheus
            description: Agents go on, but nobody can watch or steer them. Look at the pods and their logs.
        - alert: PerchStoreDown
          expr: perch_store_up == 0
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: A relay node cannot reach its store
            description: Check Redis and the way to it. Hosts keep their events and refill the store afterwards.
        - alert: PerchStoreFull
          expr: sum(increase(perch_refusals_total{reason="store_full"}[5m])) > 0
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: The store is full
            description: Give it more room, or lower --max-storage, --retention-size or --retention-time.
        - alert: PerchStoreErrors
          expr: sum(rate(perch_store_errors_total[5m])) > 0.1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Calls to the store keep failing
            description: The relay's log has the cause.
        - alert: PerchStoreSlow
          expr: histogram_quantile(0.99, sum by (le) (rate(perch_append_seconds_bucket[5m]))) > 0.25
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: One append in a hundred takes over 250 ms
            description: Check the CPU and disk of Redis.
        - alert: PerchDeliverySlow
          expr: histogram_quantile(0.9, sum by (le) (rate(perch_delivery_seconds_bucket[5m]))) > 1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: One delivery in ten takes over a second
            description: Check the CPU and network of the nodes.
        - alert: PerchStoreLosingEvents
          expr: sum(rate(perch_resends_total[5m])) > 0.05
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Hosts keep refilling the store
            description: Redis is failing over, restarting empty or evicting keys. It needs maxmemory-policy noeviction.
        - alert: PerchOutOfDescriptors
          expr: process_open_fds{job="perch"} / process_max_fds{job="perch"} > 0.8
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: A relay node is near its limit of open files
            description: Raise the limit, or add nodes.
        - alert: PerchCertificateExpiring
          expr: perch_certificate_expiry_timestamp_seconds - time() < 7 * 86400
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: The relay's TLS certificate expires within a week
            description: Replace its files. The relay reloads them by itself.
