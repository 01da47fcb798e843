#!/usr/bin/env bash
# Makes a token, passwords and a self-signed certificate, for trying the deployments. Usage: make-secrets.sh [FOLDER]
set -euo pipefail
folder=${1:-$(dirname "$0")/secrets}

# The folder keeps other users out. The files must be readable, because containers mount them under users of their own.
mkdir -m 700 "$folder"
cd "$folder"
echo "team $(openssl rand -hex 24)" >tokens
password=$(openssl rand -hex 24)
echo "POSTGRES_PASSWORD=$password" >postgres.env
echo "COMPLETER_STORE=postgres://completer:$password@postgres/completer" >store.env
echo "GF_SECURITY_ADMIN_PASSWORD=$(openssl rand -hex 12)" >grafana.env
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj /CN=completer \
  -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout tls.crt.key -out tls.crt 2>/dev/null
chmod 644 ./*
