# For `promtool test rules`. Each alert is silent at first, and then fires for the instance a but not for b.
rule_files: [alerts.yml]
tests:
  - name: TercetPartyDown
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="tercet"}', values: 1 1 0 0}
      - {series: 'up{instance="b", job="tercet"}', values: 1 1 0 1}
      - {series: 'up{instance="c", job="other"}', values: 0x3}
    alert_rule_test:
      - {eval_time: 2m, alertname: TercetPartyDown}
      - eval_time: 3m
        alertname: TercetPartyDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, job: tercet}
            exp_annotations:
              summary: "a does not answer, so its trio serves nothing."

  - name: TercetPartyMissing
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="tercet"}', values: 1x9 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: TercetPartyMissing}
      - eval_time: 16m
        alertname: TercetPartyMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: tercet}
            exp_annotations:
              summary: "Prometheus has no party to scrape under the job tercet."

  - name: TercetLinkDown
    interval: 1m
    input_series:
      - {series: 'tercet_link_up{instance="a", peer="2"}', values: 1 1 0 0}
      - {series: 'tercet_link_up{instance="b", peer="2"}', values: 1 1 0 1}
    alert_rule_test:
      - {eval_time: 2m, alertname: TercetLinkDown}
      - eval_time: 3m
        alertname: TercetLinkDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, peer: 2}
            exp_annotations:
              summary: "a has no link with party 2. `tercet cluster status` says why."

  - name: TercetNotReady
    interval: 1m
    input_series:
      - {series: 'tercet_ready{instance="a"}', values: 0x6}
      - {series: 'tercet_ready{instance="b"}', values: 0x6}
      - {series: 'tercet_link_up{instance="a", peer="2"}', values: 1x6}
      - {series: 'tercet_link_up{instance="b", peer="2"}', values: 0x6}
    alert_rule_test:
      - {eval_time: 4m, alertname: TercetNotReady}
      - eval_time: 6m
        alertname: TercetNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "a is not ready, though its links are up. Read its log."

  - name: TercetRequestsFailing
    interval: 1m
    input_series:
      - {series: 'tercet_requests_total{instance="a", outcome="ok"}', values: 0+90x15}
      - {series: 'tercet_requests_total{instance="b", outcome="ok"}', values: 0+90x15}
      - {series: 'tercet_requests_total{instance="a", outcome="internal"}', values: 0+10x15}
      - {series: 'tercet_requests_total{instance="b", outcome="bad_input"}', values: 0+50x15}
    alert_rule_test:
      - {eval_time: 8m, alertname: TercetRequestsFailing}
      - eval_time: 15m
        alertname: TercetRequestsFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a fails 10% of its requests."

  - name: TercetRecordsMissing
    interval: 1m
    input_series:
      - {series: 'tercet_records_missing{instance="a"}', values: 0 2 2 0}
      - {series: 'tercet_records_missing{instance="b"}', values: 0x3}
    alert_rule_test:
      - eval_time: 2m
        alertname: TercetRecordsMissing
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "a lacks 2 records, so releases are refused. Run `tercet cluster recover`."
      - {eval_time: 3m, alertname: TercetRecordsMissing}

  - name: TercetCollectionsDamaged
    interval: 1m
    input_series:
      - {series: 'tercet_collections_damaged{instance="a"}', values: 0 1 1 0}
      - {series: 'tercet_collections_damaged{instance="b"}', values: 0x3}
    alert_rule_test:
      - eval_time: 2m
        alertname: TercetCollectionsDamaged
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "a cannot read its collections. Run `tercet cluster recover`."
      - {eval_time: 3m, alertname: TercetCollectionsDamaged}

  - name: TercetProtocolViolation
    interval: 1m
    input_series:
      - {series: 'tercet_protocol_violations_total{instance="a"}', values: 0 0 0 1}
      - {series: 'tercet_protocol_violations_total{instance="b"}', values: 5 5 0 0}
    alert_rule_test:
      - {eval_time: 2m, alertname: TercetProtocolViolation}
      - eval_time: 3m
        alertname: TercetProtocolViolation
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "a saw a party or a client break the protocol. Read its security events."

  - name: TercetRefusedLogins
    interval: 1m
    input_series:
      - {series: 'tercet_refused_logins_total{instance="a"}', values: 0+2x10}
      - {series: 'tercet_refused_logins_total{instance="b"}', values: 0x5 3x4}
    alert_rule_test:
      - {eval_time: 3m, alertname: TercetRefusedLogins}
      - eval_time: 10m
        alertname: TercetRefusedLogins
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a keeps refusing certificates. Read its security events."

  - name: TercetCertificateExpiring
    interval: 1m
    input_series:
      - {series: 'tercet_certificate_expiry_timestamp_seconds{instance="a", certificate="party"}', values: 2592300x6}
      - {series: 'tercet_certificate_expiry_timestamp_seconds{instance="b", certificate="party"}', values: 9000000x6}
    alert_rule_test:
      - {eval_time: 4m, alertname: TercetCertificateExpiring}
      - eval_time: 6m
        alertname: TercetCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, certificate: party}
            exp_annotations:
              summary: "The certificate party at a has under 30 days left."

  - name: TercetCertificateExpiresSoon
    interval: 1m
    input_series:
      - {series: 'tercet_certificate_expiry_timestamp_seconds{instance="a", certificate="party"}', values: 605100x6}
      - {series: 'tercet_certificate_expiry_timestamp_seconds{instance="b", certificate="party"}', values: 2000000x6}
    alert_rule_test:
      - {eval_time: 4m, alertname: TercetCertificateExpiresSoon}
      - eval_time: 6m
        alertname: TercetCertificateExpiresSoon
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, certificate: party}
            exp_annotations:
              summary: "The certificate party at a has under 7 days left."

  - name: TercetBudgetLow
    interval: 1m
    input_series:
      - {series: 'tercet_budget_epsilon_left{instance="a", account="reviews"}', values: 4 2 0.3}
      - {series: 'tercet_budget_epsilon_left{instance="b", account="reviews"}', values: 1 0.5 0.3}
      - {series: 'tercet_budget_epsilon_limit{instance="a", account="reviews"}', values: 4x2}
      - {series: 'tercet_budget_epsilon_limit{instance="b", account="reviews"}', values: 1x2}
    alert_rule_test:
      - {eval_time: 1m, alertname: TercetBudgetLow}
      - eval_time: 2m
        alertname: TercetBudgetLow
        exp_alerts:
          - exp_labels: {severity: info, instance: a, account: reviews}
            exp_annotations:
              summary: "Under a tenth of the privacy budget of reviews is left. It is never refilled."

  - name: TercetSlowRequests
    interval: 1m
    input_series:
      - {series: 'tercet_request_seconds_bucket{instance="a", method="Run", le="10"}', values: 0+8x20}
      - {series: 'tercet_request_seconds_bucket{instance="b", method="Run", le="10"}', values: 0+10x20}
      - {series: 'tercet_request_seconds_bucket{instance="a", method="Run", le="60"}', values: 0+10x20}
      - {series: 'tercet_request_seconds_bucket{instance="b", method="Run", le="60"}', values: 0+10x20}
      - {series: 'tercet_request_seconds_bucket{instance="a", method="Run", le="+Inf"}', values: 0+10x20}
      - {series: 'tercet_request_seconds_bucket{instance="b", method="Run", le="+Inf"}', values: 0+10x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: TercetSlowRequests}
      - eval_time: 20m
        alertname: TercetSlowRequests
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "One encoder request in twenty takes over 30 seconds at a."

  - name: TercetQueueFilling
    interval: 1m
    input_series:
      - {series: 'tercet_requests_running{instance="a"}', values: 4x11}
      - {series: 'tercet_requests_running{instance="b"}', values: 4x11}
      - {series: 'tercet_requests_queued{instance="a"}', values: 50x11}
      - {series: 'tercet_requests_queued{instance="b"}', values: 40x11}
      - {series: 'tercet_requests_limit{instance="a"}', values: 64x11}
      - {series: 'tercet_requests_limit{instance="b"}', values: 64x11}
    alert_rule_test:
      - {eval_time: 9m, alertname: TercetQueueFilling}
      - eval_time: 11m
        alertname: TercetQueueFilling
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a is near its limit on requests. Raise it, or add a trio."

  - name: TercetRefusingRequests
    interval: 1m
    input_series:
      - {series: 'tercet_refusals_total{instance="a", reason="rate"}', values: 0+20x15}
      - {series: 'tercet_refusals_total{instance="b", reason="rate"}', values: 0+2x15}
    alert_rule_test:
      - {eval_time: 8m, alertname: TercetRefusingRequests}
      - eval_time: 15m
        alertname: TercetRefusingRequests
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: rate}
            exp_annotations:
              summary: "a keeps refusing requests: rate."

  - name: TercetCacheFull
    interval: 1m
    input_series:
      - {series: 'tercet_kv_used_bytes{instance="a"}', values: 95x16}
      - {series: 'tercet_kv_used_bytes{instance="b"}', values: 85x16}
      - {series: 'tercet_kv_limit_bytes{instance="a"}', values: 100x16}
      - {series: 'tercet_kv_limit_bytes{instance="b"}', values: 100x16}
    alert_rule_test:
      - {eval_time: 14m, alertname: TercetCacheFull}
      - eval_time: 16m
        alertname: TercetCacheFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Generations at a are about to wait for memory. Raise cache_mib."

  - name: TercetGpuMemoryFull
    interval: 1m
    input_series:
      - {series: 'tercet_gpu_memory_used_bytes{instance="a", gpu="0"}', values: 97x16}
      - {series: 'tercet_gpu_memory_used_bytes{instance="b", gpu="0"}', values: 90x16}
      - {series: 'tercet_gpu_memory_total_bytes{instance="a", gpu="0"}', values: 100x16}
      - {series: 'tercet_gpu_memory_total_bytes{instance="b", gpu="0"}', values: 100x16}
    alert_rule_test:
      - {eval_time: 14m, alertname: TercetGpuMemoryFull}
      - eval_time: 16m
        alertname: TercetGpuMemoryFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, gpu: 0}
            exp_annotations:
              summary: "GPU 0 of a is almost out of memory."

  - name: TercetDiskFilling
    interval: 1m
    input_series:
      - {series: 'tercet_data_free_bytes{instance="a"}', values: 2000000000x6}
      - {series: 'tercet_data_free_bytes{instance="b"}', values: 3000000000x6}
    alert_rule_test:
      - {eval_time: 4m, alertname: TercetDiskFilling}
      - eval_time: 6m
        alertname: TercetDiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "a has under 2 GiB for shares and its ledger."
