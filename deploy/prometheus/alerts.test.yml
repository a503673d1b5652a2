# promtool test rules deploy/prometheus/alerts.test.yml
# Each case lists every alert that fires, so it also shows that no other alert fires.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a busy, healthy stack
    interval: 1m
    input_series:
      - &worker { series: tipcast_worker_build_info, values: 1x180 }
      - &service { series: tipcast_service_build_info, values: 1x180 }
      - { series: tipcast_worker_process_start_time_seconds, values: 1x100 2x80 }
      - { series: tipcast_service_lag_events, values: 900000-4000x180 }
      - { series: tipcast_service_model_timestamp_seconds, values: 0+60x180 }
      - { series: tipcast_checkpoint_timestamp_seconds, values: 0+60x180 }
      - { series: tipcast_unsaved_events, values: 500x180 }
      - { series: 'tipcast_failures_total{step="publish"}', values: 0x117 1x62 }
      - { series: tipcast_gaps_total, values: 0x180 }
      - &accepted { series: 'tipcast_events_total{kind="tips", outcome="accepted"}', values: 0+1000x180 }
      - { series: 'tipcast_events_total{kind="tips", outcome="rejected"}', values: 0+40x180 }
      - { series: 'tipcast_events_total{kind="tips", outcome="edit"}', values: 0+100x180 }
      - { series: tipcast_annotation_lag_events, values: 900000-4000x180 }
      - &words { series: tipcast_scored_words_total, values: 0+1000x180 }
      - &counting { series: 'tipcast_surprisal_total{predictor="counting"}', values: 0+7000x180 }
      - { series: 'tipcast_surprisal_total{predictor="model"}', values: 0+7050x180 }
      - { series: 'tipcast_service_dependency_up{dependency="view"}', values: 1x180 }
      - &answered { series: 'tipcast_http_requests_total{code="200"}', values: 0+1000x180 }
      - { series: 'tipcast_http_requests_total{code="404"}', values: 0+500x180 }
      - { series: 'tipcast_http_requests_total{code="503"}', values: 0+5x180 }
      - &known { series: 'tipcast_answers_total{basis="user+venue"}', values: 0+100x180 }
      - { series: 'tipcast_answers_total{basis="global"}', values: 0+80x180 }
      - series: 'tipcast_http_request_duration_seconds_bucket{route="/v1/suggestions/topics", method="GET", le="0.01"}'
        values: 0+995x180
      - &under_a_second
        series: 'tipcast_http_request_duration_seconds_bucket{route="/v1/suggestions/topics", method="GET", le="1"}'
        values: 0+1000x180
      - &all_lookups
        series: 'tipcast_http_request_duration_seconds_bucket{route="/v1/suggestions/topics", method="GET", le="+Inf"}'
        values: 0+1000x180
    promql_expr_test:
      - { eval_time: 120m, exp_samples: [], expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})' }

  - name: an idle stack, with an old model and checkpoint
    interval: 1m
    input_series:
      - *worker
      - *service
      - { series: tipcast_service_lag_events, values: 0x60 }
      - { series: tipcast_unsaved_events, values: 0x60 }
      - &old_model { series: tipcast_service_model_timestamp_seconds, values: 0x60 }
      - &old_checkpoint { series: tipcast_checkpoint_timestamp_seconds, values: 0x60 }
    promql_expr_test:
      - { expr: *firing, eval_time: 60m, exp_samples: [] }

  - name: no worker is up
    interval: 1m
    input_series:
      - *service
    promql_expr_test:
      - { expr: *firing, eval_time: 1m, exp_samples: [] }
      - { expr: *firing, eval_time: 3m, exp_samples: [{ labels: '{alertname="TipcastNoWorker"}', value: 1 }] }

  - name: a worker keeps restarting
    interval: 1m
    input_series:
      - *worker
      - *service
      - { series: tipcast_worker_process_start_time_seconds, values: 1x5 2x5 3x5 4x5 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [] }
      - { expr: *firing, eval_time: 20m, exp_samples: [{ labels: '{alertname="TipcastWorkerRestarting"}', value: 1 }] }

  - name: the queue keeps growing
    interval: 1m
    input_series:
      - *worker
      - *service
      - { series: tipcast_service_lag_events, values: 20000+1000x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 8m, exp_samples: [] }
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="TipcastFallingBehind"}', value: 1 }] }

  - name: events wait and nothing is published
    interval: 1m
    input_series:
      - *worker
      - *service
      - *old_model
      - { series: tipcast_service_lag_events, values: 5x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 2m, exp_samples: [] }
      - { expr: *firing, eval_time: 5m, exp_samples: [{ labels: '{alertname="TipcastModelStale"}', value: 1 }] }

  - name: events are learned and never saved
    interval: 1m
    input_series:
      - *worker
      - *service
      - *old_checkpoint
      - { series: tipcast_unsaved_events, values: 5x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m, exp_samples: [] }
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="TipcastCheckpointStale"}', value: 1 }] }

  - name: publishing keeps failing
    interval: 1m
    input_series:
      - *worker
      - *service
      - { series: 'tipcast_failures_total{step="publish"}', values: 0+10x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m, exp_samples: [] }
      - { expr: *firing, eval_time: 8m, exp_samples: [{ labels: '{alertname="TipcastStepFailing"}', value: 1 }] }

  - name: a gap was found before the first scrape
    interval: 1m
    input_series:
      - *worker
      - *service
      - { series: tipcast_gaps_total, values: 1x90 }
    promql_expr_test:
      - { expr: *firing, eval_time: 1m, exp_samples: [{ labels: '{alertname="TipcastEventsLost"}', value: 1 }] }
      - { expr: *firing, eval_time: 70m, exp_samples: [] }

  - name: a producer sends bad tips
    interval: 1m
    input_series:
      - *worker
      - *service
      - *accepted
      - { series: 'tipcast_events_total{kind="tips", outcome="rejected"}', values: 0+100x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - { expr: *firing, eval_time: 20m, exp_samples: [{ labels: '{alertname="TipcastManyRejects"}', value: 1 }] }

  - name: a producer reuses ids
    interval: 1m
    input_series:
      - *worker
      - *service
      - *accepted
      - { series: 'tipcast_events_total{kind="tips", outcome="duplicate"}', values: 0+1500x30 }
      - { series: 'tipcast_events_total{kind="tips", outcome="edit"}', values: 0+1500x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - { expr: *firing, eval_time: 20m, exp_samples: [{ labels: '{alertname="TipcastManyEdits"}', value: 1 }] }

  - name: the annotation lag keeps growing
    interval: 1m
    input_series:
      - *worker
      - *service
      - { series: tipcast_annotation_lag_events, values: 20000+1000x60 }
    promql_expr_test:
      - { expr: *firing, eval_time: 25m, exp_samples: [] }
      - { expr: *firing, eval_time: 35m, exp_samples: [{ labels: '{alertname="TipcastAnnotationFallingBehind"}', value: 1 }] }

  - name: the model is worse than the baseline
    interval: 1m
    input_series:
      - *worker
      - *service
      - *words
      - *counting
      - { series: 'tipcast_surprisal_total{predictor="model"}', values: 0+7200x90 }
    promql_expr_test:
      - { expr: *firing, eval_time: 50m, exp_samples: [] }
      - { expr: *firing, eval_time: 80m, exp_samples: [{ labels: '{alertname="TipcastModelWorseThanCounting"}', value: 1 }] }

  - name: no service is up
    interval: 1m
    input_series:
      - *worker
    promql_expr_test:
      - { expr: *firing, eval_time: 0m, exp_samples: [] }
      - { expr: *firing, eval_time: 2m, exp_samples: [{ labels: '{alertname="TipcastNoService"}', value: 1 }] }

  - name: Redis is down
    interval: 1m
    input_series:
      - *worker
      - *service
      - { series: 'tipcast_service_dependency_up{dependency="view"}', values: 1x4 0x5 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m, exp_samples: [] }
      - { expr: *firing, eval_time: 7m, exp_samples: [{ labels: '{alertname="TipcastDependencyDown"}', value: 1 }] }

  - name: requests fail
    interval: 1m
    input_series:
      - *worker
      - *service
      - *answered
      - { series: 'tipcast_http_requests_total{code="503"}', values: 0+50x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m, exp_samples: [] }
      - { expr: *firing, eval_time: 10m, exp_samples: [{ labels: '{alertname="TipcastRequestsFailing"}', value: 1 }] }

  - name: lookups are slow
    interval: 1m
    input_series:
      - *worker
      - *service
      - *under_a_second
      - *all_lookups
      - series: 'tipcast_http_request_duration_seconds_bucket{route="/v1/suggestions/topics", method="GET", le="0.01"}'
        values: 0+900x20
    promql_expr_test:
      - { expr: *firing, eval_time: 8m, exp_samples: [] }
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="TipcastSlowLookups"}', value: 1 }] }

  - name: lookups use other ids than tips
    interval: 1m
    input_series:
      - *worker
      - *service
      - *known
      - { series: 'tipcast_answers_total{basis="global"}', values: 0+300x60 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: [] }
      - { expr: *firing, eval_time: 40m, exp_samples: [{ labels: '{alertname="TipcastUnknownIds"}', value: 1 }] }
