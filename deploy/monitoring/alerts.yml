# Each rule goes by the whole job, so that a standby or one replica's restart pages nobody.
groups:
  - name: memvigil-incidents
    rules:
      # The last value holds through a restart, so that one incident pages once.
      - alert: MemvigilCriticalIncident
        expr: max by (job) (last_over_time(memvigil_incidents_open{severity="critical"}[5m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Critical incidents are open. Run "memvigil incidents".
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#incidents
      - alert: MemvigilIncidentLeftOpen
        expr: max by (job) (last_over_time(memvigil_incidents_open{severity="warning"}[5m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Warnings have been open for an hour. Run "memvigil incidents".
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#incidents
      - alert: MemvigilIncidentsUnknown
        expr: |
          group by (job) (memvigil_role_ready{role="ingest"})
          unless group by (job) (memvigil_incidents_open)
          unless on (job) max by (job) (memvigil_pipeline_ok{part="log"}) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: No ingest can tell whether incidents are open.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#incidents
      - alert: MemvigilRepairFailed
        expr: sum by (job) (increase(memvigil_reconciler_steps_total{outcome=~"refused|escalated"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A repair was refused or escalated, and needs a person.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#incidents
  - name: memvigil-coverage
    rules:
      # No replica can vouch for the store. (other) counts those that are not configured.
      # A dead log or detector has a page of its own.
      - alert: MemvigilStoreBlind
        expr: |
          (
            max by (job, store) (memvigil_store_coverage{store!="(other)", state!~"blind|unknown|standby"}) == 0
            or min by (job, store) (memvigil_store_coverage{store="(other)", state="blind"}) > 0
          )
          unless on (job) max by (job, part) (memvigil_pipeline_ok{part=~"log|detector"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Store {{ $labels.store }} is not watched. Run "memvigil status".
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#coverage
      - alert: MemvigilStoreUnprotected
        expr: max by (job, store, state) (last_over_time(memvigil_store_coverage{state=~"unprotected|no_feed|enrolling"}[5m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Store {{ $labels.store }} is {{ $labels.state }}, so tampering may raise nothing.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#coverage
      - alert: MemvigilSlotGrowing
        expr: max by (job, store) (memvigil_store_slot_retained_bytes > 2 ^ 30)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The slot of store {{ $labels.store }} holds over 1 GiB of WAL.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#coverage
      - alert: MemvigilSlotNearLimit
        expr: |
          max by (job, store) (
            memvigil_store_slot_retained_bytes > 10 * 2 ^ 30
            or memvigil_store_slot_retained_bytes > 3 * memvigil_store_slot_room_bytes
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The slot of store {{ $labels.store }} may fill the database's disk, or be lost.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#coverage
      # A loss is mostly found at a start, before a new replica's first scrape.
      - alert: MemvigilRecordsLost
        expr: |
          group by (job, topic, store) (
            increase(memvigil_inbound_losses_total[1h]) > 0
            or increase(memvigil_debezium_losses_total[1h]) > 0
            or (memvigil_inbound_losses_total > 0 unless last_over_time(memvigil_inbound_losses_total[1d] offset 1h))
            or (memvigil_debezium_losses_total > 0 unless last_over_time(memvigil_debezium_losses_total[1d] offset 1h))
          )
        labels: {severity: critical}
        annotations:
          summary: Records of {{ $labels.topic }}{{ $labels.store }} expired before they were read.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#coverage
      # Every ingest reports the same count.
      - alert: MemvigilDeadLetters
        expr: max by (job) (increase(memvigil_dead_letters_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Records could not be used. The dead-letters topic says which, and why.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#coverage
  - name: memvigil-pipeline
    rules:
      - alert: MemvigilDown
        expr: |
          max by (job) (up{job=~"memvigil.*"}) == 0
          or on () absent(memvigil_role_ready{role="ingest"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No ingest of memvigil answers, so nothing is watched.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#pipeline
      - alert: MemvigilPartBehind
        expr: |
          max by (job, part) (memvigil_pipeline_ok) == 0
          unless on (job) max by (job) (memvigil_pipeline_ok{part="log"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.part }} is down or behind.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#pipeline
      # An ingest that has never reached the log reports no parts.
      - alert: MemvigilLogUnavailable
        expr: |
          max by (job) (memvigil_pipeline_ok{part="log"}) == 0
          or (
            max by (job) (memvigil_role_ready{role="ingest"}) == 0
            unless on (job) memvigil_pipeline_ok
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No ingest can reach the log, so no event is accepted.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#pipeline
      # A dead role that has nothing to read is not behind.
      - alert: MemvigilRoleMissing
        expr: |
          max by (job, role) (memvigil_role_members) == 0
          unless on (job, role) label_replace(max by (job, part) (memvigil_pipeline_ok) == 0, "role", "$1", "part", "(.*)")
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.role }} is running.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#pipeline
      - alert: MemvigilReplicaDown
        expr: |
          up{job=~"memvigil.*"} == 0
          and on (job) max by (job) (up) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#pipeline
      # A spare replica, which has no partition, is not ready and need not be.
      - alert: MemvigilRoleNotReady
        expr: max by (job, role) (memvigil_role_ready) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: No {{ $labels.role }} is ready. Its /readyz says why.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#pipeline
      - alert: MemvigilEventsRefused
        expr: |
          sum by (job) (rate(memvigil_ingest_requests_total{route="/v1/events", code=~"429|503"}[5m]))
            / sum by (job) (rate(memvigil_ingest_requests_total{route="/v1/events"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the requests with events get a 429 or a 503.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#pipeline
      - alert: MemvigilFeedBehind
        expr: max by (job, topic, store) (memvigil_inbound_lag_records > 10000 or memvigil_debezium_lag_records > 10000)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 10,000 records of {{ $labels.topic }}{{ $labels.store }} wait to be read.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#pipeline
  - name: memvigil-delivery
    rules:
      - alert: MemvigilSinkStuck
        expr: |
          max by (job, sink) (memvigil_sink_lag_records) > 0
          unless sum by (job, sink) (increase(memvigil_sink_delivered_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Sink {{ $labels.sink }} is owed notices, and takes none.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#delivery
      - alert: MemvigilSinkFailing
        expr: sum by (job, sink) (increase(memvigil_sink_failures_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Attempts to reach sink {{ $labels.sink }} keep failing.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#delivery
      - alert: MemvigilJSONTopicFailing
        expr: sum by (job, topic) (increase(memvigil_json_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Verdicts cannot be published to {{ $labels.topic }}.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#delivery
  - name: memvigil-upkeep
    rules:
      - alert: MemvigilSnapshotsStale
        expr: max by (job) (memvigil_snapshot_age_seconds) > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A partition has had no snapshot for over an hour.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#upkeep
      - alert: MemvigilStateDamaged
        expr: |
          increase(memvigil_detector_damaged_states_total[1h]) > 0
          or (
            memvigil_detector_damaged_states_total > 0
            unless last_over_time(memvigil_detector_damaged_states_total[1d] offset 1h)
          )
        labels: {severity: warning}
        annotations:
          summary: The detector at {{ $labels.instance }} found its state damaged.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#upkeep
      - alert: MemvigilCertificateExpiring
        expr: memvigil_tls_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of {{ $labels.instance }} expires within a week.
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#upkeep
      - alert: MemvigilTokenExpiring
        expr: min by (job) (memvigil_auth_next_expiry_timestamp_seconds) - time() < 3 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A token expires within three days. Run "memvigil token list".
          runbook_url: https://github.com/memvigil/memvigil/blob/main/docs/operating/monitoring.md#upkeep
