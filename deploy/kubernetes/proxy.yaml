apiVersion: apps/v1
kind: Deployment
metadata:
  name: completer-proxy
spec:
  replicas: 2
  selector:
    matchLabels: {app: completer-proxy}
  template:
    metadata:
      labels: {app: completer-proxy}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 99
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: haproxy
          image: haproxy:2.6
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            # HAProxy does not use the search domains.
            - {name: REPLICAS, value: completer-replicas.$(NAMESPACE).svc.cluster.local}
            - {name: CERTIFICATE, value: /etc/completer/tls.crt}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8012}
          readinessProbe:
            tcpSocket: {port: http}
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /usr/local/etc/haproxy, readOnly: true}
            - {name: tls, mountPath: /etc/completer, readOnly: true}
      volumes:
        - name: config
          configMap: {name: completer-proxy}
        - name: tls
          secret: {secretName: completer-tls}
---
apiVersion: v1
kind: Service
metadata:
  name: completer
spec:
  selector: {app: completer-proxy}
  ports:
    - {name: grpc, port: 50051}
    - {name: http, port: 8012}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: completer-proxy
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: completer-proxy}
