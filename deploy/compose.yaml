# Three replicas behind HAProxy, with PostgreSQL, Prometheus and Grafana.
#
#   deploy/make-secrets.sh && docker compose -f deploy/compose.yaml up
#
# Ports are published on loopback. To serve a team, replace secrets/tls.crt and its key, and widen the proxy's ports.
name: completer

x-image: &image
  build: ..
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  volumes: ["models:/data"]

services:
  # Fetches the model once, for all the replicas.
  model:
    <<: *image
    command: [model, pull, "${COMPLETER_MODEL:-Salesforce/codegen-350M-mono}"]
    environment: [HF_TOKEN, HF_ENDPOINT]

  completer:
    <<: *image
    deploy:
      replicas: 3
      resources:
        limits: {cpus: "2", memory: 6g}
    env_file: [secrets/store.env]
    environment:
      COMPLETER_MODEL: ${COMPLETER_MODEL:-Salesforce/codegen-350M-mono}
      HF_HUB_OFFLINE: "1"
      COMPLETER_TOKENS_FILE: /run/secrets/tokens
      COMPLETER_PROXY_PROVIDES_TLS: "true"
      COMPLETER_THREADS: "2"
      COMPLETER_MAX_QUEUE: "8"
      COMPLETER_DRAIN_DELAY: 3s
      GOMEMLIMIT: 4GiB
    secrets: [tokens]
    stop_grace_period: 25s
    restart: unless-stopped
    depends_on:
      model: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}

  proxy:
    image: haproxy:2.6
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8012:8012"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    secrets: [tls.crt, tls.crt.key]
    restart: unless-stopped

  postgres:
    image: postgres:17
    env_file: [secrets/postgres.env]
    environment: {POSTGRES_USER: completer}
    volumes: ["sessions:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, completer]
      interval: 2s
      retries: 30
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    env_file: [secrets/grafana.env]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/completer.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/completer.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/completer.json:ro
    restart: unless-stopped

secrets:
  tokens: {file: secrets/tokens}
  tls.crt: {file: secrets/tls.crt}
  tls.crt.key: {file: secrets/tls.crt.key}

volumes:
  models:
  sessions:
