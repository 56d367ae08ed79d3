rule_files: [alerts.yml]
tests:
  - name: a long queue alerts, and a burst does not
    interval: 1m
    input_series:
      - {series: 'cubby_slots{instance="a"}', values: 8x40}
      - {series: 'cubby_actions_queued{instance="a"}', values: 100x5 0x5 100x30}
    alert_rule_test:
      - {eval_time: 16m, alertname: CubbyQueueLong}
      - eval_time: 35m
        alertname: CubbyQueueLong
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: a has too few workers.}
  - name: one open report alerts
    interval: 1m
    input_series:
      - {series: 'cubby_reports_open{instance="a"}', values: 0x10 1x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: CubbyReportOpen}
      - eval_time: 15m
        alertname: CubbyReportOpen
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: A result may be poisoned. See cubbyctl reports --open.
