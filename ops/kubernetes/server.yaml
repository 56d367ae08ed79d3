# The team server. Set the image, and create its secret first:
#
#   kubectl create secret generic cubby-server --from-file=tokens --from-file=tls.crt \
#     --from-file=tls.key --from-file=ca.crt --from-literal=executors-token=TOKEN
#
# The certificate names "cubby" and the name that clients use. TOKEN is in the nodes' tokens file.
# Without executors.yaml, remove the variables that start with CUBBYD_EXECUTORS.
apiVersion: v1
kind: Service
metadata:
  name: cubby
spec:
  selector:
    app.kubernetes.io/name: cubby-server
  ports:
    - {name: grpc, port: 9092}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cubby-server
spec:
  # One process owns a store.
  replicas: 1
  serviceName: cubby
  selector:
    matchLabels:
      app.kubernetes.io/name: cubby-server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cubby-server
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9093"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cubbyd
          image: registry.example/cubby:0.2.0
          env:
            - {name: CUBBYD_MAX_SIZE, value: 400G}
            - {name: CUBBYD_TOKENS, value: /etc/cubby/tokens}
            - {name: CUBBYD_TLS_CERT, value: /etc/cubby/tls.crt}
            - {name: CUBBYD_TLS_KEY, value: /etc/cubby/tls.key}
            - {name: CUBBYD_EXECUTORS, value: "grpcs://cubby-executors:9092"}
            - {name: CUBBYD_EXECUTORS_CA, value: /etc/cubby/ca.crt}
            - name: CUBBYD_EXECUTORS_TOKEN
              valueFrom:
                secretKeyRef: {name: cubby-server, key: executors-token}
          ports:
            - {name: grpc, containerPort: 9092}
            - {name: http, containerPort: 9093}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          livenessProbe:
            httpGet: {path: /metrics, port: http}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: store, mountPath: /var/lib/cubby}
            - {name: secrets, mountPath: /etc/cubby, readOnly: true}
      volumes:
        - name: secrets
          secret: {secretName: cubby-server}
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 500Gi}
