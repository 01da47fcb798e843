global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yaml]
scrape_configs:
  - job_name: completer
    dns_sd_configs:
      - names: [completer]
        type: A
        port: 8012
