# Executor nodes for server.yaml. They need a cluster with user namespaces for pods. Set the image,
# and create their secret first:
#
#   kubectl create secret generic cubby-executors --from-file=tokens --from-file=tls.crt \
#     --from-file=tls.key --from-file=ca.crt --from-literal=upstream-token=TOKEN
#
# The certificate names "cubby-executors". TOKEN is in the team server's tokens file.
apiVersion: v1
kind: Service
metadata:
  name: cubby-executors
spec:
  # The name resolves to every node, and gRPC balances among them.
  clusterIP: None
  selector:
    app.kubernetes.io/name: cubby-executor
  ports:
    - {name: grpc, port: 9092}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cubby-executor
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: cubby-executor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cubby-executor
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9093"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 330
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
      containers:
        - name: cubbyd
          image: registry.example/cubby:0.2.0
          env:
            - {name: CUBBYD_WORKERS, value: "16"}
            - {name: CUBBYD_MAX_SIZE, value: 30G}
            - {name: CUBBYD_DRAIN_TIMEOUT, value: 5m}
            - {name: CUBBYD_TOKENS, value: /etc/cubby/tokens}
            - {name: CUBBYD_TLS_CERT, value: /etc/cubby/tls.crt}
            - {name: CUBBYD_TLS_KEY, value: /etc/cubby/tls.key}
            - {name: CUBBYD_UPSTREAM, value: "grpcs://cubby:9092"}
            - {name: CUBBYD_UPSTREAM_CA, value: /etc/cubby/ca.crt}
            - name: CUBBYD_UPSTREAM_TOKEN
              valueFrom:
                secretKeyRef: {name: cubby-executors, key: upstream-token}
          ports:
            - {name: grpc, containerPort: 9092}
            - {name: http, containerPort: 9093}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          livenessProbe:
            httpGet: {path: /metrics, port: http}
          resources:
            requests: {cpu: "16", memory: 48Gi}
            limits: {memory: 48Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            # bubblewrap makes namespaces and mounts /proc, which the default profiles forbid.
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: scratch, mountPath: /var/lib/cubby}
            - {name: secrets, mountPath: /etc/cubby, readOnly: true}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: 100Gi}
        - name: secrets
          secret: {secretName: cubby-executors}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cubby-executor
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: cubby-executor
  ingress:
    - ports: [{port: 9092}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: cubby-server
    - ports: [{port: 9093}]
