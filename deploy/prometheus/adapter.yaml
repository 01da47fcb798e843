# Values for the prometheus-adapter chart. They give the autoscaler each pod's mean time in the queue, and 0 when idle.
rules:
  custom:
    - seriesQuery: completer_stage_duration_seconds_count{stage="queue",namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name: {matches: ".*", as: completer_queue_seconds}
      metricsQuery: >-
        sum by (<<.GroupBy>>) (rate(completer_stage_duration_seconds_sum{stage="queue",<<.LabelMatchers>>}[2m]))
        / clamp_min(sum by (<<.GroupBy>>) (rate(completer_stage_duration_seconds_count{stage="queue",<<.LabelMatchers>>}[2m])), 0.001)
