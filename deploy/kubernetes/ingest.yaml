# For a private bucket, give this account read access through workload identity.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: flotsam
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flotsam-ingest
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: flotsam, app.kubernetes.io/component: ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/name: flotsam, app.kubernetes.io/component: ingest}
    spec:
      serviceAccountName: flotsam
      enableServiceLinks: false # their variables would look like flags
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {}}
      containers:
        - name: ingest
          image: flotsam
          command: [ingest, watch, "--metrics-listen=:8080", "$(SOURCE)"]
          envFrom:
            - configMapRef: {name: flotsam}
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: flotsam, key: DATABASE_URL}
          ports:
            - {name: http, containerPort: 8080}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe: # allows for migrations
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
