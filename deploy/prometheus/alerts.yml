groups:
  - name: tipcast-worker
    rules:
      - alert: TipcastNoWorker
        expr: absent(tipcast_worker_build_info)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker answers scrapes.
          action: Read the worker's last log line, which gives the cause; events wait in Kafka meanwhile.

      - alert: TipcastWorkerRestarting
        expr: changes(tipcast_worker_process_start_time_seconds[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: A worker restarted three times in half an hour.
          action: Read the log from before the restart; if it just stops, raise the memory limit.

      - alert: TipcastFallingBehind
        expr: max(tipcast_service_lag_events) > 10000 and max(deriv(tipcast_service_lag_events[5m])) >= 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 10,000 events are queued, and the queue has not shrunk for 10 minutes.
          action: Add workers if all partitions lag; if one does, look for a key that takes most events.

      # An idle worker publishes and saves nothing, so age alone is no fault in the next two.
      - alert: TipcastModelStale
        expr: time() - max(tipcast_service_model_timestamp_seconds) > 60 and max(tipcast_service_lag_events) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Events are queued, but nothing has been published for 3 minutes.
          action: Check that the workers run and reach Redis, and that Redis has memory left.

      - alert: TipcastCheckpointStale
        expr: time() - tipcast_checkpoint_timestamp_seconds > 300 and tipcast_unsaved_events > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A worker has unsaved events and has written no checkpoint for 10 minutes.
          action: Free space where checkpoints go, or restore access, before Kafka's retention runs out.

      - alert: TipcastStepFailing
        expr: sum by (step) (rate(tipcast_failures_total[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A step of the worker has kept failing for 5 minutes.
          action: The step label says which, and the log says why; it is retried until you fix the cause.

      # A gap is mostly found at start-up, before the first scrape, where increase() would miss it.
      - alert: TipcastEventsLost
        expr: tipcast_gaps_total > 0 unless tipcast_gaps_total == tipcast_gaps_total offset 1h
        labels: { severity: critical }
        annotations:
          summary: Events left Kafka before a worker read them.
          action: The log names the partition and offsets; send those events again and raise retention.

      - alert: TipcastManyRejects
        expr: |
          sum by (kind) (rate(tipcast_events_total{outcome="rejected"}[10m]))
            / sum by (kind) (rate(tipcast_events_total{outcome!="edit"}[10m])) > 0.05
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of one event type has been rejected for 15 minutes.
          action: Read the reasons with `tipcast dead-letters list`, and fix the producer.

      - alert: TipcastManyEdits
        expr: |
          sum by (kind) (rate(tipcast_events_total{outcome="edit"}[10m]))
            / sum by (kind) (rate(tipcast_events_total{outcome!="edit"}[10m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: For 15 minutes, most events of one type have replaced an earlier event.
          action: Check that the producer does not reuse ids for different texts.

      - alert: TipcastAnnotationFallingBehind
        expr: tipcast_annotation_lag_events > 10000 and deriv(tipcast_annotation_lag_events[10m]) >= 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Over 10,000 texts wait for stage 2, and that has not shrunk for 30 minutes.
          action: Add workers, or give each a second core; stage 1's annotations are served meanwhile.

      - alert: TipcastModelWorseThanCounting
        expr: |
          exp(
            (
              sum(increase(tipcast_surprisal_total{predictor="model"}[1h]))
              - sum(increase(tipcast_surprisal_total{predictor="counting"}[1h]))
            ) / (sum(increase(tipcast_scored_words_total[1h])) > 5000)
          ) > 1.1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: For an hour, the model's perplexity has been 10% above that of the unigram baseline.
          action: Add workers if they have no idle time for resampling; otherwise run `tipcast rebuild`.

  - name: tipcast-service
    rules:
      - alert: TipcastNoService
        expr: absent(tipcast_service_build_info)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No service answers scrapes.
          action: Restart the service; if it runs, check Prometheus's token and the allowed hosts.

      - alert: TipcastDependencyDown
        expr: min by (dependency) (tipcast_service_dependency_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The service cannot reach Kafka (log) or Redis (view).
          action: Restore the dependency; tipcast reconnects, and repopulates an empty Redis.

      - alert: TipcastRequestsFailing
        expr: |
          sum(rate(tipcast_http_requests_total{code=~"5.."}[5m]))
            / sum(rate(tipcast_http_requests_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of requests have failed for 5 minutes.
          action: For 503, see which dependency is down; for 500, the service's log has the error.

      - alert: TipcastSlowLookups
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(
            tipcast_http_request_duration_seconds_bucket{route="/v1/suggestions/topics", method="GET"}[5m]
          ))) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One lookup in a hundred has taken over 50 ms for 10 minutes.
          action: Add service processes if their CPU is busy; otherwise measure Redis's latency.

      - alert: TipcastUnknownIds
        expr: |
          sum(rate(tipcast_answers_total{basis="global"}[15m]))
            / sum(rate(tipcast_answers_total[15m])) > 0.5
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: For half an hour, most lookups have named neither a known user nor a known venue.
          action: Check that lookups write ids exactly as tips do.
