# Every replica reports the same gauges, so each rule takes the worst of them. The job's name must hold "landfall".
groups:
  - name: landfall
    rules:
      - alert: LandfallDown
        expr: max by (namespace, job) (up{job=~".*landfall.*"}) == 0 or absent(up{job=~".*landfall.*"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No Landfall daemon answers"
          runbook: docs/runbooks/outage.md

      - alert: LandfallStateDown
        expr: max by (namespace, job) (landfall_state_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The state database does not answer, so nothing loads and no webhook is called"
          runbook: docs/runbooks/outage.md

      - alert: LandfallSourceDown
        expr: min by (namespace, job, source) (landfall_source_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.source }} cannot be scanned"
          runbook: docs/runbooks/outage.md

      - alert: LandfallSinkDown
        expr: min by (namespace, job, source, sink) (landfall_sink_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.source }} is not loading into {{ $labels.sink }}"
          runbook: docs/runbooks/outage.md

      - alert: LandfallFilesLate
        expr: max by (namespace, job, source) (landfall_source_overdue) == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.source }} has missed its deadline"
          runbook: docs/runbooks/late-file.md

      - alert: LandfallFileFailed
        expr: max by (namespace, job, source, sink) (landfall_failed_files) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.source }} has files that failed to land in {{ $labels.sink }}"
          runbook: docs/runbooks/failed-file.md

      - alert: LandfallRowsRejected
        expr: >-
          sum by (namespace, job, source) (increase(landfall_rejects_total[1h]))
          > 0.01 * sum by (namespace, job, source) (increase(landfall_rows_total[1h]))
        labels: { severity: warning }
        annotations:
          summary: "Over 1% of the rows of {{ $labels.source }} were rejected in the last hour"
          runbook: docs/runbooks/failed-file.md

      - alert: LandfallBacklogOld
        expr: >-
          max by (namespace, job, source, sink) (landfall_oldest_waiting_age_seconds) > 3600
          unless on (namespace, job, source) landfall_source_paused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A file of {{ $labels.source }} has waited over an hour for {{ $labels.sink }}"
          runbook: docs/runbooks/late-file.md

      - alert: LandfallHookDown
        expr: min by (namespace, job, source, sink) (landfall_on_load_up) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The hook of {{ $labels.source }} is not being told of its loads into {{ $labels.sink }}"
          runbook: docs/on-load.md

      - alert: LandfallConfigRefused
        expr: min by (namespace, job) (landfall_config_ok) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "An edit of the config was refused, and the next restart will fail"
          runbook: docs/runbooks/upgrades.md

      - alert: LandfallAlertsUnsent
        expr: max by (namespace, job) (landfall_unsent_alerts) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The webhook does not take alerts"
          runbook: docs/runbooks/outage.md
