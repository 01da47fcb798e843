apiVersion: 1
providers:
  - name: completer
    type: file
    options: {path: /etc/grafana/dashboards}
