# CubbyDown expects the scrape job to be named "cubby".
groups:
  - name: cubby
    rules:
      - alert: CubbyDown
        expr: up{job="cubby"} == 0 or cubby_healthy == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not serving, so builds compile locally."
      - alert: CubbySandboxBroken
        expr: cubby_sandbox_broken == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} runs no actions. cubbyctl status shows why."
      - alert: CubbyReportOpen
        expr: cubby_reports_open > 0
        labels: {severity: warning}
        annotations:
          summary: "A result may be poisoned. See cubbyctl reports --open."
      - alert: CubbyDataDamaged
        expr: increase(cubby_store_damaged_total[1h]) > 0 or increase(cubby_uploads_rejected_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} met blobs that do not match their checksum or digest."
      - alert: CubbyInternalErrors
        expr: sum by (instance) (rate(cubby_calls_total{code="INTERNAL"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails calls. Check its disk, and its log for call_failed."
      - alert: CubbyUpstreamAway
        expr: rate(cubby_upstream_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its upstream or its executors."
      - alert: CubbyQueueLong
        expr: cubby_actions_queued > 4 * cubby_slots
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has too few workers."
      - alert: CubbyRefusing
        expr: >-
          rate(cubby_actions_refused_total[5m]) + rate(cubby_calls_refused_total[5m])
          + rate(cubby_connections_refused_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at max_queue, max_calls or max_connections."
      - alert: CubbyStoreTooSmall
        expr: increase(cubby_store_evicted_total[6h]) > cubby_store_entries + cubby_store_blobs
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The namespace {{ $labels.instance_name }} keeps its entries for under six hours."
