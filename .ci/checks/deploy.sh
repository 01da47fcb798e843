#!/usr/bin/env bash
# Checks each deployment file with its own tool. Nothing is deployed.
set -euo pipefail
source .ci/lib.sh

need_apt haproxy jq openssl
need_conda deploy docker-compose kustomize goreleaser
need_pip kubernetes-validate
PATH=$CI_CACHE/deploy/bin:$CI_CACHE/venv/bin:$PATH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if ! command -v promtool >/dev/null; then
  # Installing the package would also start a server.
  (cd "$work" && apt-get download -qq prometheus 2>/dev/null && dpkg -x prometheus_*.deb package)
  cp "$work/package/usr/bin/promtool" "$CI_CACHE/bin/"
fi

goreleaser check --quiet

cp -r deploy "$work/deploy"
cd "$work/deploy"
rm -rf secrets
./make-secrets.sh

CERTIFICATE=secrets/tls.crt haproxy -c -dW -f haproxy.cfg
docker-compose -f compose.yaml config --quiet
kustomize build . >"$work/manifests.yaml"
kubernetes-validate --strict --quiet "$work/manifests.yaml"
promtool check config prometheus/prometheus.yml
promtool test rules prometheus/rules_test.yaml
# Grafana has no checker of its own, so its queries are checked as rules.
jq '{groups: [{name: "panels", rules: [.panels[].targets[].expr | {record: "panel", expr: gsub("\\$__\\w+"; "5m")}]}]}' \
  grafana/dashboard.json >"$work/panels.json"
promtool check rules --lint=none "$work/panels.json"
