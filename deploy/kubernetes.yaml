# Posts each order to a billing service. docs/install.md says what to change. First:
#   kubectl create secret generic reprise --from-literal=admin-token="$(openssl rand -hex 24)"
apiVersion: v1
kind: ConfigMap
metadata:
  name: reprise
data:
  # Running pods take up an edit, once the kubelet has updated their volume.
  pipelines.toml: |
    [admin]
    listen = "0.0.0.0:9464"
    token = "${REPRISE_ADMIN_TOKEN}"
    skipped = "/var/lib/reprise/skipped"

    [brokers.main]
    kind = "kafka"
    address = "${KAFKA}"

    [pipelines.billing]
    topics = ["orders"]
    group = "billing"
    handler = { plugin = "http", url = "${BILLING_URL}" }
    drain_timeout = "25s"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reprise
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: reprise
  template:
    metadata:
      labels:
        app.kubernetes.io/name: reprise
    spec:
      # The longest `drain_timeout`, and room for a slow broker to take the last commit and the leave.
      terminationGracePeriodSeconds: 70
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: reprise
          image: reprise:0.1.0
          args: [run, --log-format, json]
          env:
            - name: KAFKA
              value: kafka:9092
            - name: BILLING_URL
              value: http://billing/orders
            - name: REPRISE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef:
                  name: reprise
                  key: admin-token
          ports:
            - name: admin
              containerPort: 9464
          # Compiling plugins takes every core, so allow it five minutes.
          startupProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet:
              path: /readyz
              port: admin
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: admin
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          # `reprise check` prints each pipeline's memory bound.
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # Not with `subPath`, which never sees an edit.
            - name: pipelines
              mountPath: /etc/reprise
              readOnly: true
            - name: home
              mountPath: /var/lib/reprise
      volumes:
        - name: pipelines
          configMap:
            name: reprise
        # Compiled plugins, and what `reprise skip` saves. It goes with the pod.
        - name: home
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reprise
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: reprise
