# kubectl apply -k deploy
#
# First push the image and name it below, run make-secrets.sh, and put your PostgreSQL's URL in secrets/store.env.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/replicas.yaml
  - kubernetes/proxy.yaml
images:
  - name: completer
    newName: completer
    newTag: latest
configMapGenerator:
  - name: completer-proxy
    files: [haproxy.cfg]
secretGenerator:
  # The name stays the same, so that new tokens apply without a restart.
  - name: completer-tokens
    files: [secrets/tokens]
    options: {disableNameSuffixHash: true}
  - name: completer-store
    envs: [secrets/store.env]
  - name: completer-tls
    files: [secrets/tls.crt, secrets/tls.crt.key]
