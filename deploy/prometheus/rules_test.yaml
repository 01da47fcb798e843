# promtool test rules deploy/prometheus/rules_test.yaml
rule_files: [rules.yaml]
tests:
  - name: a healthy service is quiet
    interval: 1m
    input_series:
      - {series: completer_ready, values: 1x40}
      - series: grpc_server_handled_total{grpc_service="completer.v1.CompleterService",grpc_method="Complete",grpc_code="OK"}
        values: 0+1000x40
      - series: grpc_server_handled_total{grpc_service="completer.v1.CompleterService",grpc_method="Complete",grpc_code="Internal"}
        values: 0+5x40
      - series: grpc_server_handled_total{grpc_service="completer.v1.CompleterService",grpc_method="Complete",grpc_code="ResourceExhausted"}
        values: 0+20x40
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 30m, exp_samples: []}

  - name: every alert can fire
    interval: 1m
    input_series:
      - {series: completer_ready, values: 0x40}
      - series: grpc_server_handled_total{grpc_service="completer.v1.CompleterService",grpc_method="Complete",grpc_code="Internal"}
        values: 0+10x40
      - series: grpc_server_handled_total{grpc_service="completer.v1.CompleterService",grpc_method="Complete",grpc_code="ResourceExhausted"}
        values: 0+10x40
      - series: grpc_server_handled_total{grpc_service="completer.v1.CompleterService",grpc_method="UploadFiles",grpc_code="ResourceExhausted"}
        values: 0+1x40
      - {series: 'completer_http_duration_seconds_count{code="503"}', values: 0+10x40}
      - {series: 'completer_stage_duration_seconds_bucket{stage="request",le="4.194304"}', values: 0+10x40}
      - {series: 'completer_stage_duration_seconds_bucket{stage="request",le="+Inf"}', values: 0+10x40}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{value: 7}]
