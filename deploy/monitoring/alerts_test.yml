# Each test lists every alert that fires, so it also shows that no other does. A step is a minute.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: standbys, a spare detector, a busy sink and old counts
    interval: 1m
    input_series:
      - &up {series: 'up{job="memvigil",instance="a"}', values: 1x70}
      - &ready {series: 'memvigil_role_ready{job="memvigil",instance="a",role="ingest"}', values: 1x70}
      - &calm {series: 'memvigil_incidents_open{job="memvigil",instance="a",severity="info"}', values: 0x70}
      - {series: 'up{job="memvigil",instance="b"}', values: 1x70}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="watched"}', values: 1x70}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="b",store="mem",state="watched"}', values: 0x70}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="b",store="mem",state="standby"}', values: 1x70}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="(other)",state="watched"}', values: 0x70}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="(other)",state="blind"}', values: 0x70}
      - {series: 'memvigil_role_ready{job="memvigil",instance="a",role="detector"}', values: 1x70}
      - {series: 'memvigil_role_ready{job="memvigil",instance="b",role="detector"}', values: 0x70}
      - {series: 'memvigil_store_slot_retained_bytes{job="memvigil",instance="a",store="mem"}', values: 1000x70}
      - {series: 'memvigil_store_slot_retained_bytes{job="memvigil",instance="b",store="mem"}', values: NaN}
      - {series: 'memvigil_store_slot_room_bytes{job="memvigil",instance="a",store="mem"}', values: Inf}
      - {series: 'memvigil_sink_lag_records{job="memvigil",instance="a",sink="slack"}', values: 2x70}
      - {series: 'memvigil_sink_delivered_total{job="memvigil",instance="a",sink="slack"}', values: 0+3x70}
      - {series: 'memvigil_dead_letters_total{job="memvigil",instance="a"}', values: 7x70}
      - {series: 'memvigil_dead_letters_total{job="memvigil",instance="b"}', values: _x20 7x50}
      - {series: 'memvigil_auth_next_expiry_timestamp_seconds{job="memvigil",instance="a"}', values: Inf}
    promql_expr_test:
      - {eval_time: 70m, expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])'}
  - name: a restart of three minutes
    interval: 1m
    input_series:
      - {series: 'up{job="memvigil",instance="a"}', values: 1x9 0x2 1x57}
      - {series: 'memvigil_role_ready{job="memvigil",instance="a",role="ingest"}', values: 1x9 stale _x2 0 1x56}
      - {series: 'memvigil_incidents_open{job="memvigil",instance="a",severity="critical"}', values: 0x9 stale _x3 0x56}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="watched"}', values: 1x9 stale _x2 0 0 1x55}
      - {series: 'memvigil_pipeline_ok{job="memvigil",instance="a",part="detector"}', values: 1x9 stale _x2 0 1x56}
      - {series: 'memvigil_role_members{job="memvigil",instance="a",role="detector"}', values: 1x9 stale _x2 0 1x56}
      - {series: 'memvigil_ingest_requests_total{job="memvigil",instance="a",route="/v1/events",code="200"}', values: 0+100x9 stale _x2 0+100x57}
      - {series: 'memvigil_ingest_requests_total{job="memvigil",instance="a",route="/v1/events",code="503"}', values: 0x9 stale _x2 0 300x56}
    promql_expr_test:
      - {eval_time: 70m, expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])'}
  - name: a deploy that hands the feed to a new replica
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'up{job="memvigil",instance="old"}', values: 1x9 0 stale}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="old",store="mem",state="watched"}', values: 1x9 stale}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="watched"}', values: _x8 0x4 1x57}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="standby"}', values: _x8 1x4 0x57}
    promql_expr_test:
      - {eval_time: 70m, expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])'}
  - name: an incident pages once for two replicas, stays through a restart, and ends
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_incidents_open{job="memvigil",instance="a",severity="critical"}', values: 0 0 1x7 stale _x2 1x6 0x9}
      - {series: 'memvigil_incidents_open{job="memvigil",instance="b",severity="critical"}', values: 0 0 1x7 stale _x2 1x6 0x9}
    promql_expr_test:
      - eval_time: 2m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilCriticalIncident", severity="critical"}'}
      - eval_time: 12m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilCriticalIncident", severity="critical"}'}
      - eval_time: 13m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilCriticalIncident", severity="critical"}'}
      - eval_time: 20m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
  - name: a warning is left open, and a repair escalates
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_incidents_open{job="memvigil",instance="a",severity="warning"}', values: 1x70}
      - {series: 'memvigil_reconciler_steps_total{job="memvigil",instance="a",op="restore",outcome="escalated"}', values: 0x4 1x65}
      - {series: 'memvigil_reconciler_steps_total{job="memvigil",instance="a",op="restore",outcome="done"}', values: 0+1x70}
    promql_expr_test:
      - eval_time: 4m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 5m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilRepairFailed", severity="warning"}'}
      - eval_time: 61m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilIncidentLeftOpen", severity="warning"}'}
  - name: the incidents cannot be read
    interval: 1m
    input_series:
      - *up
      - *ready
    promql_expr_test:
      - eval_time: 14m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 15m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilIncidentsUnknown", severity="critical"}'}
  - name: one store is blind, and nobody holds the feed of another
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="blind"}', values: 1x20}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="watched"}', values: 0x20}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="b",store="mem",state="standby"}', values: 1x20}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="other",state="standby"}', values: 1x20}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="other",state="watched"}', values: 0x20}
    promql_expr_test:
      - eval_time: 4m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 5m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilStoreBlind", severity="critical", store="mem"}'}
          - {value: 1, labels: '{alertname="MemvigilStoreBlind", severity="critical", store="other"}'}
  - name: one of the stores that are not configured is blind
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="(other)",state="blind"}', values: 1x20}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="(other)",state="watched"}', values: 4x20}
    promql_expr_test:
      - eval_time: 5m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilStoreBlind", severity="critical", store="(other)"}'}
  - name: a store has no owner
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="unprotected"}', values: 1x70}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="b",store="mem",state="unprotected"}', values: 1x70}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="watched"}', values: 0x70}
    promql_expr_test:
      - eval_time: 59m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 60m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilStoreUnprotected", severity="warning", store="mem", state="unprotected"}'}
  - name: slots grow
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_store_slot_retained_bytes{job="memvigil",instance="a",store="big"}', values: 2e9x20}
      - {series: 'memvigil_store_slot_retained_bytes{job="memvigil",instance="a",store="huge"}', values: 2e10x20}
      - {series: 'memvigil_store_slot_retained_bytes{job="memvigil",instance="a",store="tight"}', values: 9e8x20}
      - {series: 'memvigil_store_slot_room_bytes{job="memvigil",instance="a",store="tight"}', values: 1e8x20}
      - {series: 'memvigil_store_slot_retained_bytes{job="memvigil",instance="b",store="tight"}', values: NaN}
    promql_expr_test:
      - eval_time: 4m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 15m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilSlotGrowing", severity="warning", store="big"}'}
          - {value: 1, labels: '{alertname="MemvigilSlotGrowing", severity="warning", store="huge"}'}
          - {value: 1, labels: '{alertname="MemvigilSlotNearLimit", severity="critical", store="huge"}'}
          - {value: 1, labels: '{alertname="MemvigilSlotNearLimit", severity="critical", store="tight"}'}
  - name: records are lost, also before the first scrape, and dead letters come
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_inbound_losses_total{job="memvigil",instance="a",topic="changes"}', values: 0 0 1x68}
      - {series: 'memvigil_debezium_losses_total{job="memvigil",instance="b",store="mem"}', values: _x2 1x68}
      - {series: 'memvigil_dead_letters_total{job="memvigil",instance="a"}', values: 4 4 5x68}
      - {series: 'memvigil_dead_letters_total{job="memvigil",instance="b"}', values: 4 4 5x68}
    promql_expr_test:
      - eval_time: 1m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilRecordsLost", severity="critical", topic="changes"}'}
          - {value: 1, labels: '{alertname="MemvigilRecordsLost", severity="critical", store="mem"}'}
          - {value: 1, labels: '{alertname="MemvigilDeadLetters", severity="warning"}'}
      - eval_time: 65m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
  - name: every process is down
    interval: 1m
    input_series:
      - {series: 'up{job="memvigil",instance="a"}', values: 0x20}
      - {series: 'up{job="memvigil",instance="b"}', values: 0x20}
    promql_expr_test:
      - eval_time: 4m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 20m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilDown", severity="critical"}'}
  - name: nothing is scraped
    interval: 1m
    input_series:
    promql_expr_test:
      - eval_time: 5m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilDown", severity="critical", role="ingest"}'}
  - name: a dead detector is one page
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_pipeline_ok{job="memvigil",instance="a",part="detector"}', values: 0x20}
      - {series: 'memvigil_pipeline_ok{job="memvigil",instance="a",part="log"}', values: 1x20}
      - {series: 'memvigil_role_members{job="memvigil",instance="a",role="detector"}', values: 0x20}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="blind"}', values: 1x20}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="watched"}', values: 0x20}
    promql_expr_test:
      - eval_time: 4m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 20m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilPartBehind", severity="critical", part="detector"}'}
  - name: a dead reconciler has nothing to read
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_pipeline_ok{job="memvigil",instance="a",part="reconciler"}', values: 1x20}
      - {series: 'memvigil_role_members{job="memvigil",instance="a",role="reconciler"}', values: 0x20}
    promql_expr_test:
      - eval_time: 4m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 5m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilRoleMissing", severity="critical", role="reconciler"}'}
  - name: a dead log is one page
    interval: 1m
    input_series:
      - *up
      - *ready
      - {series: 'memvigil_pipeline_ok{job="memvigil",instance="a",part="log"}', values: 0x20}
      - {series: 'memvigil_pipeline_ok{job="memvigil",instance="a",part="detector"}', values: 0x20}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="unknown"}', values: 1x20}
      - {series: 'memvigil_store_coverage{job="memvigil",instance="a",store="mem",state="watched"}', values: 0x20}
    promql_expr_test:
      - eval_time: 4m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 20m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilLogUnavailable", severity="critical"}'}
  - name: ingest has never reached the log
    interval: 1m
    input_series:
      - *up
      - {series: 'memvigil_role_ready{job="memvigil",instance="a",role="ingest"}', values: 0x40}
    promql_expr_test:
      - eval_time: 5m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilLogUnavailable", severity="critical"}'}
      - eval_time: 30m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilLogUnavailable", severity="critical"}'}
          - {value: 1, labels: '{alertname="MemvigilIncidentsUnknown", severity="critical"}'}
          - {value: 1, labels: '{alertname="MemvigilRoleNotReady", severity="warning", role="ingest"}'}
  - name: one replica is down, and another cannot reach the log
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'up{job="memvigil",instance="b"}', values: 0x20}
      - {series: 'memvigil_pipeline_ok{job="memvigil",instance="a",part="log"}', values: 1x20}
      - {series: 'memvigil_pipeline_ok{job="memvigil",instance="c",part="log"}', values: 0x20}
    promql_expr_test:
      - eval_time: 14m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 15m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilReplicaDown", severity="warning", instance="b"}'}
  - name: ingest is overloaded
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_ingest_requests_total{job="memvigil",instance="a",route="/v1/events",code="200"}', values: 0+90x20}
      - {series: 'memvigil_ingest_requests_total{job="memvigil",instance="a",route="/v1/events",code="429"}', values: 0+10x20}
      - {series: 'memvigil_inbound_lag_records{job="memvigil",instance="a",topic="changes",partition="0"}', values: 20000x20}
    promql_expr_test:
      - eval_time: 9m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 15m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilEventsRefused", severity="warning"}'}
          - {value: 1, labels: '{alertname="MemvigilFeedBehind", severity="warning", topic="changes"}'}
  - name: a sink is dead, and the JSON topic is refused
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_sink_lag_records{job="memvigil",instance="a",sink="slack"}', values: 3x40}
      - {series: 'memvigil_sink_lag_records{job="memvigil",instance="b",sink="slack"}', values: 0x40}
      - {series: 'memvigil_sink_delivered_total{job="memvigil",instance="a",sink="slack"}', values: 5x40}
      - {series: 'memvigil_sink_failures_total{job="memvigil",instance="a",sink="slack"}', values: 0+1x40}
      - {series: 'memvigil_json_failures_total{job="memvigil",instance="a",topic="verdicts.json"}', values: 0+1x40}
    promql_expr_test:
      - eval_time: 9m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 10m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilSinkStuck", severity="critical", sink="slack"}'}
      - eval_time: 31m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilSinkStuck", severity="critical", sink="slack"}'}
          - {value: 1, labels: '{alertname="MemvigilSinkFailing", severity="warning", sink="slack"}'}
          - {value: 1, labels: '{alertname="MemvigilJSONTopicFailing", severity="warning", topic="verdicts.json"}'}
  - name: upkeep is due
    interval: 1m
    input_series:
      - *up
      - *ready
      - *calm
      - {series: 'memvigil_snapshot_age_seconds{job="memvigil",instance="a",partition="0"}', values: 4000+60x20}
      - {series: 'memvigil_detector_damaged_states_total{job="memvigil",instance="a"}', values: 1x20}
      - {series: 'memvigil_tls_expiry_timestamp_seconds{job="memvigil",instance="a"}', values: 500000x20}
      - {series: 'memvigil_auth_next_expiry_timestamp_seconds{job="memvigil",instance="a"}', values: 200000x20}
    promql_expr_test:
      - eval_time: 15m
        expr: group without (alertstate, job) (ALERTS{alertstate="firing"})
        exp_samples:
          - {value: 1, labels: '{alertname="MemvigilSnapshotsStale", severity="warning"}'}
          - {value: 1, labels: '{alertname="MemvigilStateDamaged", severity="warning", instance="a"}'}
          - {value: 1, labels: '{alertname="MemvigilCertificateExpiring", severity="warning", instance="a"}'}
          - {value: 1, labels: '{alertname="MemvigilTokenExpiring", severity="warning"}'}
