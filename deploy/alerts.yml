# Prometheus alert rules. Name this file under `rule_files`, and the scrape job `reprise`.
# docs/runbook.md covers the common incidents. The thresholds suit a pipeline of orders: tune them.
groups:
  - name: reprise
    rules:
      - alert: RepriseHostDown
        expr: up{job="reprise"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: ReprisePipelineFailed
        expr: reprise_pipeline_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} has stopped on {{ $labels.instance }}; `reprise status` has the error"

      - alert: RepriseBrokerUnreachable
        expr: reprise_held_back{reason="broker_unreachable"} == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} cannot reach its broker from {{ $labels.instance }}"

      - alert: ReprisePublishingStuck
        expr: reprise_held_back{reason="publishing_stuck"} == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} cannot publish from {{ $labels.instance }}"

      - alert: RepriseBreakerOpen
        expr: max by (pipeline) (reprise_held_back{reason="breaker_open"}) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Every attempt of {{ $labels.pipeline }} fails, so its breaker is open"

      - alert: RepriseMessagesStuck
        expr: sum by (pipeline) (reprise_stuck_messages) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} fails to recover messages: {{ $value }} stuck"

      - alert: RepriseGivingUp
        expr: sum by (pipeline) (increase(reprise_given_up_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} has given up on messages; `reprise dlt list` says why"

      - alert: RepriseManyFailures
        expr: >-
          sum by (pipeline) (rate(reprise_retries_total[5m]))
          / sum by (pipeline) (rate(reprise_attempts_total[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts of {{ $labels.pipeline }} are retried"

      # Every host reports the whole group's lag.
      - alert: RepriseLagGrowing
        expr: >-
          max by (pipeline, topic) (reprise_lag_messages{role="source"}) > 1000
          and max by (pipeline, topic) (deriv(reprise_lag_messages{role="source"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} falls behind on {{ $labels.topic }}"

      # Leave out pipelines that delay messages, or retry them, for longer than this on purpose.
      - alert: RepriseOldMessage
        expr: max by (pipeline) (reprise_oldest_unsettled_age_seconds) > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} holds a message that is {{ $value | humanizeDuration }} old"

      - alert: RepriseNotReading
        expr: reprise_held_back{reason=~"buffer_full|unacknowledged_limit"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} reads no more on {{ $labels.instance }}: {{ $labels.reason }}"

      - alert: RepriseLeftPaused
        expr: reprise_held_back{reason="paused"} == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} is still paused on {{ $labels.instance }}"

      - alert: RepriseRolledBack
        expr: increase(reprise_changes_total{kind="rolled_back"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} went back to its old plugin, but a restart would load the new one"

      - alert: RepriseReloadRefused
        expr: reprise_reload_refused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused a reload, and a restart would meet the same files"
