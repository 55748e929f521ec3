# For `promtool test rules`: the rules that do arithmetic fire when they should, and only then.
rule_files: [../deploy/alerts.yml]
tests:
  - name: lag that grows is told once, however many hosts report it
    interval: 1m
    input_series:
      - { series: 'reprise_lag_messages{instance="a", pipeline="billing", topic="orders", role="source"}', values: 0+500x30 }
      - { series: 'reprise_lag_messages{instance="b", pipeline="billing", topic="orders", role="source"}', values: 0+500x30 }
      - { series: 'reprise_lag_messages{instance="a", pipeline="billing", topic="later", role="retry"}', values: 0+500x30 }
      - { series: 'reprise_lag_messages{instance="a", pipeline="catching-up", topic="orders", role="source"}', values: 90000-500x30 }
    alert_rule_test:
      - { eval_time: 10m, alertname: RepriseLagGrowing }
      - eval_time: 25m
        alertname: RepriseLagGrowing
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: billing, topic: orders }
            exp_annotations: { summary: billing falls behind on orders }

  - name: failures count by their share of attempts
    interval: 1m
    input_series:
      - { series: 'reprise_attempts_total{pipeline="billing"}', values: 0+100x30 }
      - { series: 'reprise_retries_total{pipeline="billing"}', values: 0+50x30 }
      - { series: 'reprise_attempts_total{pipeline="busy"}', values: 0+9000x30 }
      - { series: 'reprise_retries_total{pipeline="busy"}', values: 0+90x30 }
      - { series: 'reprise_attempts_total{pipeline="idle"}', values: 0x30 }
      - { series: 'reprise_retries_total{pipeline="idle"}', values: 0x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: RepriseManyFailures
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: billing }
            exp_annotations: { summary: 50% of the attempts of billing are retried }

  - name: the first message given up on is told, and then the alert ends
    interval: 1m
    input_series:
      - { series: 'reprise_given_up_total{pipeline="billing"}', values: 0x5 1x25 }
    alert_rule_test:
      - { eval_time: 4m, alertname: RepriseGivingUp }
      - eval_time: 7m
        alertname: RepriseGivingUp
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: billing }
            exp_annotations: { summary: billing has given up on messages; `reprise dlt list` says why }
      - { eval_time: 25m, alertname: RepriseGivingUp }
