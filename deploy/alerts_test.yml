# promtool test rules deploy/alerts_test.yml. Each series has one value a minute.
rule_files: [alerts.yml]
tests:
  - name: an instance is down for minutes, not for a restart
    interval: 1m
    input_series:
      - {series: 'up{job="shelflife", instance="a"}', values: 1 0 1x8 0x10}
    alert_rule_test:
      - {alertname: ShelflifeDown, eval_time: 1m, exp_alerts: []}
      - alertname: ShelflifeDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: warning, instance: a}
            exp_annotations:
              summary: An instance does not answer its scrapes.

  - name: the first 500 counts, and so does a later one
    interval: 1m
    input_series:
      - {series: 'shelflife_http_requests_total{job="shelflife", instance="a", route="/products/{id}", status="500"}', values: _x6 1x12 2x5}
    alert_rule_test:
      - {alertname: ShelflifeFailing, eval_time: 5m, exp_alerts: []}
      - alertname: ShelflifeFailing
        eval_time: 7m
        exp_alerts: &Failing
          - exp_labels: {job: shelflife, severity: warning}
            exp_annotations:
              summary: Requests got 500. The log has the cause, at level ERROR.
      - {alertname: ShelflifeFailing, eval_time: 15m, exp_alerts: []}
      - {alertname: ShelflifeFailing, eval_time: 20m, exp_alerts: *Failing}

  - name: 503 lasts, on other routes than the probe
    interval: 1m
    input_series:
      - {series: 'shelflife_http_requests_total{job="shelflife", instance="a", route="/products/{id}", status="200"}', values: 0+1000x30}
      - {series: 'shelflife_http_requests_total{job="shelflife", instance="a", route="/readyz", status="503"}', values: 0+100x30}
      - {series: 'shelflife_http_requests_total{job="shelflife", instance="a", route="/products/{id}", status="503"}', values: 0+1x15 65+50x14}
    alert_rule_test:
      - {alertname: ShelflifeUnavailable, eval_time: 15m, exp_alerts: []}
      - alertname: ShelflifeUnavailable
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: critical}
            exp_annotations:
              summary: Over 1% of requests get 503. The primary is down or overloaded, or rows are locked.

  - name: reads turn slow, while imports always are
    interval: 1m
    input_series:
      - {series: 'shelflife_http_request_seconds_bucket{job="shelflife", instance="a", route="/products/{id}", le="0.4096"}', values: 0+100x15 1590+90x19}
      - {series: 'shelflife_http_request_seconds_bucket{job="shelflife", instance="a", route="/products/{id}", le="1.6384"}', values: 0+100x35}
      - {series: 'shelflife_http_request_seconds_bucket{job="shelflife", instance="a", route="/products/{id}", le="+Inf"}', values: 0+100x35}
      - {series: 'shelflife_http_request_seconds_bucket{job="shelflife", instance="a", route="/products/import", le="0.4096"}', values: 0x35}
      - {series: 'shelflife_http_request_seconds_bucket{job="shelflife", instance="a", route="/products/import", le="1.6384"}', values: 0x35}
      - {series: 'shelflife_http_request_seconds_bucket{job="shelflife", instance="a", route="/products/import", le="+Inf"}', values: 0+10x35}
    alert_rule_test:
      - {alertname: ShelflifeSlow, eval_time: 15m, exp_alerts: []}
      - alertname: ShelflifeSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: warning}
            exp_annotations:
              summary: One request in a hundred takes over half a second. Server-Timing says in which step.

  - name: one Sync fails, while lookups fail all the time
    interval: 1m
    input_series:
      - {series: 'shelflife_fallbacks_total{job="shelflife", instance="a", step="sync", reason="failed"}', values: 0x9 1x10}
      - {series: 'shelflife_fallbacks_total{job="shelflife", instance="a", step="lookup", reason="failed"}', values: 0+5x20}
    alert_rule_test:
      - {alertname: ShelflifeSyncFailing, eval_time: 9m, exp_alerts: []}
      - alertname: ShelflifeSyncFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: warning}
            exp_annotations:
              summary: The primary stopped answering after a commit, so a write got 504.
      - {alertname: ShelflifeSyncFailing, eval_time: 18m, exp_alerts: []}

  - name: polls fail for a moment, and then for good
    interval: 1m
    input_series:
      - {series: 'shelflife_poll_failing{job="shelflife", instance="a"}', values: 0 1 0x7 1x9}
    alert_rule_test:
      - {alertname: ShelflifeNoLease, eval_time: 1m, exp_alerts: []}
      - alertname: ShelflifeNoLease
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: critical, instance: a}
            exp_annotations:
              summary: An instance cannot poll the primary, so its reads get 503 or are unverified.

  - name: a dead member is evicted, but one on another Redis stays
    interval: 1m
    input_series:
      - {series: 'shelflife_silent_members{job="shelflife", instance="a"}', values: 0 1 0x7 1x9}
    alert_rule_test:
      - {alertname: ShelflifeSilentMembers, eval_time: 2m, exp_alerts: []}
      - alertname: ShelflifeSilentMembers
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: warning}
            exp_annotations:
              summary: Instances do not hear each other through Redis, so each write waits for a whole lease.

  - name: a trigger is off for a bulk load, and then forgotten
    interval: 1m
    input_series:
      - {series: 'shelflife_unwatched_tables{job="shelflife", instance="a"}', values: 0 1 1 0x6 1x9}
    alert_rule_test:
      - {alertname: ShelflifeTableNotWatched, eval_time: 2m, exp_alerts: []}
      - alertname: ShelflifeTableNotWatched
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: warning}
            exp_annotations:
              summary: A table's trigger is missing or off, so its reads are not cached. The log has the SQL to run.

  - name: the log grows and stays large
    interval: 1m
    input_series:
      - {series: 'shelflife_log_bytes{job="shelflife", instance="a"}', values: 1000000x9 2000000000x40}
    alert_rule_test:
      - {alertname: ShelflifeLogLarge, eval_time: 20m, exp_alerts: []}
      - alertname: ShelflifeLogLarge
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: warning}
            exp_annotations:
              summary: The log of changes is over 1 GiB. A transaction that stays open keeps its dead rows.

  - name: reads go around Redis
    interval: 1m
    input_series:
      - {series: 'shelflife_cache_reads_total{job="shelflife", instance="a", tier="near"}', values: 0+1000x30}
      - {series: 'shelflife_cache_reads_total{job="shelflife", instance="a", tier="bypass"}', values: 0+10x15 650+500x14}
    alert_rule_test:
      - {alertname: ShelflifeBypassingRedis, eval_time: 15m, exp_alerts: []}
      - alertname: ShelflifeBypassingRedis
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: warning}
            exp_annotations:
              summary: Over 5% of cached reads go around Redis, to Postgres. /readyz gives the state of Redis.

  - name: the replica is near, then cannot be measured, then is far behind
    interval: 1m
    input_series:
      - {series: 'shelflife_replica_lag_bytes{job="shelflife", instance="a"}', values: 4096x9 NaN NaN NaN NaN NaN NaN NaN NaN 0x3 100000000x9}
    alert_rule_test:
      - {alertname: ShelflifeReplicaUnusable, eval_time: 9m, exp_alerts: []}
      - alertname: ShelflifeReplicaUnusable
        eval_time: 16m
        exp_alerts: &ReplicaUnusable
          - exp_labels: {job: shelflife, severity: warning}
            exp_annotations:
              summary: The replica is down, has diverged or is far behind, so the primary has all the load.
      - {alertname: ShelflifeReplicaUnusable, eval_time: 20m, exp_alerts: []}
      - {alertname: ShelflifeReplicaUnusable, eval_time: 30m, exp_alerts: *ReplicaUnusable}

  - name: the relay is taken over, then goes blind, then has no holder
    interval: 1m
    input_series:
      - {series: 'shelflife_relay_active{job="shelflife", instance="a"}', values: 1x4 0x25}
      - {series: 'shelflife_relay_healthy{job="shelflife", instance="a"}', values: 1x30}
      - {series: 'shelflife_relay_active{job="shelflife", instance="b"}', values: 0x4 1x14 0x10}
      - {series: 'shelflife_relay_healthy{job="shelflife", instance="b"}', values: 1x9 0x4 1x15}
    alert_rule_test:
      - {alertname: ShelflifeRelayBlind, eval_time: 9m, exp_alerts: []}
      - alertname: ShelflifeRelayBlind
        eval_time: 13m
        exp_alerts: &RelayBlind
          - exp_labels: {job: shelflife, severity: critical}
            exp_annotations:
              summary: No instance relays. Entries stay stale until the TTL. /readyz says why.
      - {alertname: ShelflifeRelayBlind, eval_time: 18m, exp_alerts: []}
      - {alertname: ShelflifeRelayBlind, eval_time: 25m, exp_alerts: *RelayBlind}

  - name: the relay falls behind, and its slot grows
    interval: 1m
    input_series:
      - {series: 'shelflife_relay_lag_bytes{job="shelflife", instance="a"}', values: 4096x9 100000000x20}
      - {series: 'shelflife_relay_retained_wal_bytes{job="shelflife", instance="a"}', values: 100000000x19 600000000x10}
    alert_rule_test:
      - {alertname: ShelflifeRelayBehind, eval_time: 9m, exp_alerts: []}
      - alertname: ShelflifeRelayBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: warning}
            exp_annotations:
              summary: The relay is over 64 MiB of WAL behind, so changes show late.
      - {alertname: ShelflifeSlotHoldsWAL, eval_time: 16m, exp_alerts: []}
      - alertname: ShelflifeSlotHoldsWAL
        eval_time: 26m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: warning}
            exp_annotations:
              summary: The relay's slot holds over 512 MiB of WAL. If Postgres drops the slot, the cache is purged.

  - name: one purge is no alarm, and many are
    interval: 1m
    input_series:
      - {series: 'shelflife_relay_purges_total{job="shelflife", instance="a", cause="truncate"}', values: 0 1x29 2+1x9}
    alert_rule_test:
      - {alertname: ShelflifePurgingOften, eval_time: 25m, exp_alerts: []}
      - alertname: ShelflifePurgingOften
        eval_time: 38m
        exp_alerts:
          - exp_labels: {job: shelflife, severity: warning, cause: truncate}
            exp_annotations:
              summary: The relay keeps emptying the cache, for the cause in the label.
