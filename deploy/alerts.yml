# Prometheus alert rules. Give each catalog a job of its own, with a name that starts with "shelflife".
groups:
  - name: shelflife
    rules:
      - alert: ShelflifeDown
        expr: up{job=~"shelflife.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: An instance does not answer its scrapes.

      - alert: ShelflifeFailing
        # The first 500 of a route starts a series, whose increase is 0.
        expr: |
          sum by (job) (
            increase(shelflife_http_requests_total{status="500"}[5m]) > 0
            or shelflife_http_requests_total{status="500"} unless shelflife_http_requests_total{status="500"} offset 5m
          )
        labels: {severity: warning}
        annotations:
          summary: Requests got 500. The log has the cause, at level ERROR.

      - alert: ShelflifeUnavailable
        expr: |
          sum by (job) (rate(shelflife_http_requests_total{status="503", route!="/readyz"}[5m]))
          / sum by (job) (rate(shelflife_http_requests_total{route!~"/healthz|/readyz|/metrics"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests get 503. The primary is down or overloaded, or rows are locked.

      - alert: ShelflifeSlow
        expr: |
          histogram_quantile(0.99, sum by (job, le) (
            rate(shelflife_http_request_seconds_bucket{route!~"/products/(import|export)|/healthz|/readyz|/metrics"}[5m])
          )) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One request in a hundred takes over half a second. Server-Timing says in which step.

      - alert: ShelflifeNoLease
        expr: shelflife_poll_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An instance cannot poll the primary, so its reads get 503 or are unverified.

      - alert: ShelflifeSyncFailing
        expr: sum by (job) (increase(shelflife_fallbacks_total{step="sync", reason="failed"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The primary stopped answering after a commit, so a write got 504.

      - alert: ShelflifeSilentMembers
        expr: max by (job) (shelflife_silent_members) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Instances do not hear each other through Redis, so each write waits for a whole lease.

      - alert: ShelflifeTableNotWatched
        expr: max by (job) (shelflife_unwatched_tables) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A table's trigger is missing or off, so its reads are not cached. The log has the SQL to run.

      - alert: ShelflifeLogLarge
        expr: max by (job) (shelflife_log_bytes) > 2^30
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The log of changes is over 1 GiB. A transaction that stays open keeps its dead rows.

      - alert: ShelflifeBypassingRedis
        expr: |
          sum by (job) (rate(shelflife_cache_reads_total{tier="bypass"}[5m]))
          / sum by (job) (rate(shelflife_cache_reads_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of cached reads go around Redis, to Postgres. /readyz gives the state of Redis.

      - alert: ShelflifeReplicaUnusable
        # The gauge is NaN, which alone differs from itself, when the replica is down or has diverged.
        expr: |
          count by (job) (shelflife_replica_lag_bytes != shelflife_replica_lag_bytes or shelflife_replica_lag_bytes > 64 * 2^20)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The replica is down, has diverged or is far behind, so the primary has all the load.

      # Only the cdc strategies run a relay. Under any other, the rest never fire.
      - alert: ShelflifeRelayBlind
        expr: max by (job) (shelflife_relay_healthy * shelflife_relay_active) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No instance relays. Entries stay stale until the TTL. /readyz says why.

      - alert: ShelflifeRelayBehind
        expr: max by (job) (shelflife_relay_lag_bytes) > 64 * 2^20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The relay is over 64 MiB of WAL behind, so changes show late.

      - alert: ShelflifeSlotHoldsWAL
        # Make this half of your max_slot_wal_keep_size.
        expr: max by (job) (shelflife_relay_retained_wal_bytes) > 512 * 2^20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The relay's slot holds over 512 MiB of WAL. If Postgres drops the slot, the cache is purged.

      - alert: ShelflifePurgingOften
        expr: sum by (job, cause) (increase(shelflife_relay_purges_total[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: The relay keeps emptying the cache, for the cause in the label.
