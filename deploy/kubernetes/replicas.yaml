apiVersion: apps/v1
kind: Deployment
metadata:
  name: completer
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  # Time for the proxy to find a new replica in DNS before an old one stops.
  minReadySeconds: 40
  selector:
    matchLabels: {app: completer}
  template:
    metadata:
      labels: {app: completer}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8012"
    spec:
      automountServiceAccountToken: false
      # A service's variables, such as COMPLETER_PORT, would share the prefix of the flags' variables.
      enableServiceLinks: false
      # --drain-delay and --drain-timeout, with some to spare.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: completer}
      containers:
        - name: completer
          image: completer
          envFrom:
            - secretRef: {name: completer-store}
          env:
            - {name: COMPLETER_TOKENS_FILE, value: /etc/completer/tokens}
            - {name: COMPLETER_PROXY_PROVIDES_TLS, value: "true"}
            - {name: COMPLETER_THREADS, value: "2"}
            - {name: COMPLETER_MAX_QUEUE, value: "8"}
            - {name: COMPLETER_DRAIN_DELAY, value: 5s}
            - {name: COMPLETER_LOG_FORMAT, value: json}
            - {name: GOMEMLIMIT, value: 4GiB}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8012}
          # Health is no sign of life: it fails while the model downloads, and while draining.
          livenessProbe:
            httpGet: {path: /metrics, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 50051}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {cpu: "2", memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: tokens, mountPath: /etc/completer, readOnly: true}
      volumes:
        - {name: models, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: tokens
          secret: {secretName: completer-tokens}
---
# Headless, so that the proxy sees each replica.
apiVersion: v1
kind: Service
metadata:
  name: completer-replicas
spec:
  clusterIP: None
  selector: {app: completer}
  ports:
    - {name: grpc, port: 50051}
    - {name: http, port: 8012}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: completer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: completer}
---
# prometheus/adapter.yaml makes the metric.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: completer
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: completer}
  minReplicas: 3
  # haproxy.cfg has room for 64.
  maxReplicas: 60
  metrics:
    - type: Pods
      pods:
        metric: {name: completer_queue_seconds}
        target: {type: AverageValue, averageValue: 50m}
  behavior:
    # Queue time grows much faster than load, and each change moves sessions to cold replicas.
    scaleUp:
      policies: [{type: Percent, value: 50, periodSeconds: 120}]
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
---
# Traffic behind the proxy is not encrypted, so only the proxy and the scraper may reach a replica.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: completer
spec:
  podSelector:
    matchLabels: {app: completer}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: completer-proxy}
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 8012}]
