# Alerts for a Tercet party, scraped under the job `tercet`.
groups:
  - name: tercet-availability
    rules:
      - alert: TercetPartyDown
        expr: up{job="tercet"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so its trio serves nothing."
      - alert: TercetPartyMissing
        expr: absent(up{job="tercet"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no party to scrape under the job tercet.
      - alert: TercetLinkDown
        expr: tercet_link_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no link with party {{ $labels.peer }}. `tercet cluster status` says why."
      - alert: TercetNotReady
        expr: tercet_ready == 0 unless on (job, instance) tercet_link_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready, though its links are up. Read its log."
      - alert: TercetRequestsFailing
        expr: >-
          sum by (job, instance) (rate(tercet_requests_total{outcome=~"internal|unavailable"}[5m]))
          / sum by (job, instance) (rate(tercet_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests."
      - alert: TercetRecordsMissing
        expr: tercet_records_missing > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lacks {{ $value }} records, so releases are refused. Run `tercet cluster recover`."
      - alert: TercetCollectionsDamaged
        expr: tercet_collections_damaged == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its collections. Run `tercet cluster recover`."

  - name: tercet-security
    rules:
      - alert: TercetProtocolViolation
        expr: increase(tercet_protocol_violations_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} saw a party or a client break the protocol. Read its security events."
      - alert: TercetRefusedLogins
        expr: increase(tercet_refused_logins_total[10m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing certificates. Read its security events."
      - alert: TercetCertificateExpiring
        expr: tercet_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate {{ $labels.certificate }} at {{ $labels.instance }} has under 30 days left."
      - alert: TercetCertificateExpiresSoon
        expr: tercet_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: critical}
        annotations:
          summary: "The certificate {{ $labels.certificate }} at {{ $labels.instance }} has under 7 days left."
      - alert: TercetBudgetLow
        expr: tercet_budget_epsilon_left / tercet_budget_epsilon_limit < 0.1
        labels: {severity: info}
        annotations:
          summary: "Under a tenth of the privacy budget of {{ $labels.account }} is left. It is never refilled."

  - name: tercet-capacity
    rules:
      - alert: TercetSlowRequests
        expr: >-
          histogram_quantile(0.95, sum by (job, instance, le) (rate(tercet_request_seconds_bucket{method="Run"}[10m])))
          > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One encoder request in twenty takes over 30 seconds at {{ $labels.instance }}."
      - alert: TercetQueueFilling
        expr: (tercet_requests_running + tercet_requests_queued) / tercet_requests_limit > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near its limit on requests. Raise it, or add a trio."
      - alert: TercetRefusingRequests
        expr: rate(tercet_refusals_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests: {{ $labels.reason }}."
      - alert: TercetCacheFull
        expr: tercet_kv_used_bytes / tercet_kv_limit_bytes > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Generations at {{ $labels.instance }} are about to wait for memory. Raise cache_mib."
      - alert: TercetGpuMemoryFull
        expr: tercet_gpu_memory_used_bytes / tercet_gpu_memory_total_bytes > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is almost out of memory."
      - alert: TercetDiskFilling
        expr: tercet_data_free_bytes < 2 * 1024 ^ 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has under 2 GiB for shares and its ledger."
