groups:
  - name: completer
    rules:
      - alert: CompleterDown
        expr: absent(completer_ready == 1)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No replica is serving. Read a replica's log.

      - alert: CompleterReplicaNotReady
        expr: completer_ready == 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: A replica is stuck loading its model. Check that it can reach the hub.

      - alert: CompleterFailing
        expr: >-
          sum(rate(grpc_server_handled_total{grpc_service="completer.v1.CompleterService",grpc_code=~"Internal|Unknown|Unavailable"}[5m]))
          / sum(rate(grpc_server_handled_total{grpc_service="completer.v1.CompleterService"}[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 1% of gRPC calls fail. Check the database, and the log for the cause.

      - alert: CompleterEditorsFailing
        expr: >-
          sum(rate(completer_http_duration_seconds_count{code=~"5.."}[5m]))
          / sum(rate(completer_http_duration_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Over 1% of HTTP calls fail. Check the database, and the log for the cause.

      - alert: CompleterOverloaded
        expr: >-
          sum(rate(grpc_server_handled_total{grpc_method=~"Complete|StreamComplete",grpc_code="ResourceExhausted"}[5m]))
          / sum(rate(grpc_server_handled_total{grpc_method=~"Complete|StreamComplete"}[5m])) > 0.05
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Over 5% of completions are refused. Add replicas, or raise --max-rate if the queue is short.

      - alert: CompleterSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(completer_stage_duration_seconds_bucket{stage="request"}[5m]))) > 2
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: One completion in twenty takes over 2 s. Check the share of cached tokens, and add replicas.

      - alert: CompleterUploadsRefused
        expr: sum(increase(grpc_server_handled_total{grpc_method="UploadFiles",grpc_code="ResourceExhausted"}[15m])) > 0
        for: 20m
        labels: {severity: ticket}
        annotations:
          summary: Uploads keep meeting a quota or a full disk. A full disk is in the log.
