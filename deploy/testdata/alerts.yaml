# For `promtool test rules`. The cluster nsd-well must raise nothing, and the others the alerts that are counted below.
rule_files: [../prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="nsd-well",instance="a"}', values: 1x400 }
      - { series: 'nsd_has_leader{job="nsd-well",instance="a"}', values: 1x398 0 1 }
      - { series: 'nsd_elections_total{job="nsd-well",instance="a"}', values: 9x398 10 10 }
      - { series: 'nsd_follower_lag_entries{job="nsd-well",instance="a",server="b"}', values: 20x400 }
      - { series: 'nsd_sync_duration_seconds_bucket{job="nsd-well",instance="a",le="0.128"}', values: 0x400 }
      - { series: 'nsd_sync_duration_seconds_bucket{job="nsd-well",instance="a",le="0.256"}', values: 0+9x400 }
      - { series: 'nsd_sync_duration_seconds_bucket{job="nsd-well",instance="a",le="+Inf"}', values: 0+9x400 }
      - { series: 'nsd_state_bytes{job="nsd-well",instance="a"}', values: 1e9x400 }
      - { series: 'nsd_quota_bytes{job="nsd-well",instance="a"}', values: 2e9x400 }
      - { series: 'nsd_namespace_bytes{job="nsd-well",instance="a",name="default"}', values: 9e8x400 }
      - { series: 'nsd_namespace_bytes{job="nsd-well",instance="a",name="vision"}', values: 1e8x400 }
      - { series: 'nsd_namespace_quota_bytes{job="nsd-well",instance="a",name="vision"}', values: 2e8x400 }
      - { series: 'nsd_disk_free_bytes{job="nsd-well",instance="a"}', values: 3e9x400 }
      - { series: 'nsd_http_requests_total{job="nsd-well",instance="a",code="not_found"}', values: 0+9x400 }
      - { series: 'nsd_ids_left{job="nsd-well",instance="a",space="tag"}', values: 4e9-1000x400 }

      - { series: 'up{job="nsd-gone",instance="a"}', values: 0x400 }

      - { series: 'nsd_has_leader{job="nsd-ill",instance="a"}', values: 1x400 }
      - { series: 'nsd_has_leader{job="nsd-ill",instance="b"}', values: 0x400 }
      - { series: 'nsd_elections_total{job="nsd-ill",instance="a"}', values: 0+1x400 }
      - { series: 'nsd_follower_lag_entries{job="nsd-ill",instance="a",server="b"}', values: 0+9x400 }
      - { series: 'nsd_sync_duration_seconds_bucket{job="nsd-ill",instance="a",le="0.512"}', values: 0+1x400 }
      - { series: 'nsd_sync_duration_seconds_bucket{job="nsd-ill",instance="a",le="+Inf"}', values: 0+9x400 }
      - { series: 'nsd_state_bytes{job="nsd-ill",instance="a"}', values: 1.9e9x400 }
      - { series: 'nsd_quota_bytes{job="nsd-ill",instance="a"}', values: 2e9x400 }
      - { series: 'nsd_namespace_bytes{job="nsd-ill",instance="a",name="vision"}', values: 1.9e8x400 }
      - { series: 'nsd_namespace_quota_bytes{job="nsd-ill",instance="a",name="vision"}', values: 2e8x400 }
      - { series: 'nsd_disk_free_bytes{job="nsd-ill",instance="a"}', values: 3e9x400 }
      - { series: 'nsd_http_requests_total{job="nsd-ill",instance="a",code="no_space"}', values: 0+9x400 }
      - { series: 'nsd_http_requests_total{job="nsd-ill",instance="a",code="overloaded"}', values: 0+9x400 }
      - { series: 'nsd_ids_left{job="nsd-ill",instance="a",space="type"}', values: 410-1x400 }

      - { series: 'up{job="nsd-vanished",instance="a"}', values: 1x300 stale }
      - { series: 'up{job="nsd-mute",instance="a"}', values: 1x400 }

      - { series: 'nsd_has_leader{job="nsd-split",instance="a"}', values: 0x400 }
    promql_expr_test:
      - eval_time: 400m
        expr: count by (job) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{job="nsd-gone"}', value: 2 }
          - { labels: '{job="nsd-ill"}', value: 11 }
          - { labels: '{job="nsd-split"}', value: 1 }
          - { labels: '{job="nsd-vanished"}', value: 1 }
          - { labels: '{job="nsd-mute"}', value: 1 }
