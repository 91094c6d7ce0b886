# Scrape each cluster as a job of its own, whose name begins with "nsd".
groups:
  - name: nsd
    rules:
      - alert: NsdServerDown
        expr: up{job=~"nsd.*"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          description: Bring it back or replace it. nsd status shows how many more may fail.

      - alert: NsdServerMissing
        # Service discovery drops the target of a deleted pod, which then has no "up" at all.
        expr: count by (job) (up{job=~"nsd.*"}) < max by (job) (nsd_servers)
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has more servers than Prometheus has targets."
          description: Bring the server back, or add it to the scrape configuration. nsd status lists all of them.

      - alert: NsdMetricsAbsent
        expr: >-
          absent(up{job=~"nsd.*"})
          or group by (job) (last_over_time(up{job=~"nsd.*"}[1d])) unless group by (job) (up{job=~"nsd.*"})
          or group by (job) (up{job=~"nsd.*"} == 1 unless on (job, instance) nsd_has_leader)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Metrics of the nsd cluster {{ $labels.job }} are absent, so other alerts cannot fire."
          description: Check that its servers run, and that Prometheus finds them. For a cluster that was retired, this ends after a day.

      - alert: NsdServersDiffer
        expr: max by (job) (nsd_servers_differ) == 1
        labels: { severity: critical }
        annotations:
          summary: "The servers of {{ $labels.job }} hold different states."
          description: Run nsd cluster verify, and follow "When servers differ" in docs/operating.md.

      - alert: NsdNoLeader
        expr: max by (job) (nsd_has_leader) == 0 or max by (job) (up{job=~"nsd.*"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has no leader, and takes no writes."
          description: Bring back a majority of the servers, with their data folders.

      - alert: NsdServerCutOff
        expr: nsd_has_leader == 0 and on (job) max by (job) (nsd_has_leader) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not know the leader that the others have."
          description: Its log names the cause.

      - alert: NsdFrequentElections
        expr: max by (job) (increase(nsd_elections_total[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader."
          description: Look for a slow disk, a busy machine or packet loss.

      - alert: NsdFollowerLags
        expr: nsd_follower_lag_entries > 1000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.server }} is {{ $value }} log entries behind."
          description: Check its disk and its network.

      - alert: NsdSlowDisk
        # The threshold is a bucket's bound. Within a bucket, the quantile is a guess.
        expr: histogram_quantile(0.99, rate(nsd_sync_duration_seconds_bucket[5m])) > 0.256
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Syncs on {{ $labels.instance }} take over 256 ms."
          description: Every write waits for a sync. Give the data folder a faster disk, or one of its own.

      - alert: NsdDiskNearlyFull
        expr: nsd_disk_free_bytes < 2 * nsd_state_bytes + 512 * 1024 * 1024
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B of disk left."
          description: A leader refuses new data at half of this threshold, and a server with a full disk stops.

      - alert: NsdQuotaNearlyUsed
        expr: max by (job) (nsd_state_bytes / nsd_quota_bytes) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} uses {{ $value | humanizePercentage }} of its quota."
          description: Find the largest jobs with nsd du and delete them, or raise the quota of every server.

      - alert: NsdNamespaceQuotaNearlyUsed
        expr: max by (job, name) (nsd_namespace_bytes / nsd_namespace_quota_bytes) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The namespace {{ $labels.name }} of {{ $labels.job }} uses {{ $value | humanizePercentage }} of its quota."
          description: Have its team delete old jobs, or raise the quota with nsd namespace create --quota.

      - alert: NsdRefusingData
        expr: sum by (job) (rate(nsd_http_requests_total{code="no_space"}[5m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} refuses new data."
          description: The cluster or a namespace is at its quota, or the leader's disk is nearly full.

      - alert: NsdOverloaded
        expr: sum by (job, instance) (rate(nsd_http_requests_total{code="overloaded"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps turning requests away."
          description: The message of the refusal names the limit.

      - alert: NsdFewIDsLeft
        expr: min by (job, space) (nsd_ids_left) < 25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} has {{ $value }} {{ $labels.space }} IDs left."
          description: Raise the limit with nsd limits set.

      - alert: NsdIDsRunningOut
        expr: min by (job, space) (predict_linear(nsd_ids_left[6h], 7 * 86400)) < 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} will run out of {{ $labels.space }} IDs within a week."
          description: IDs are never used again. Find who takes them, or raise the limit with nsd limits set.

      - alert: NsdBackupOverdue
        expr: nsd_backup_overdue_seconds > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The backup on {{ $labels.instance }} is {{ $value | humanizeDuration }} late."
          description: Its log names the cause, unless the backups' disk hangs. The earlier backups are kept.

      - alert: NsdCertificateExpiresSoon
        expr: nsd_certificate_expiry_timestamp_seconds{certificate="server"} - time() < 21 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."
          description: Renew it with nsd init --renew, and send SIGHUP or restart the server. Peers and clients refuse an expired one.

      - alert: NsdCAExpiresSoon
        expr: min by (job) (nsd_certificate_expiry_timestamp_seconds{certificate="ca"}) - time() < 90 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The CA of {{ $labels.job }} expires in {{ $value | humanizeDuration }}."
          description: Replace it on every server and client. All that it signed expires with it.
