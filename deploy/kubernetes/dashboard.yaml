# It needs the Secret `ripemap` with `atlas` and `token`. Put an Ingress with TLS in front.
apiVersion: v1
kind: Service
metadata:
  name: ripemap-dashboard
spec:
  selector: {app: ripemap, part: dashboard}
  ports: [{name: http, port: 80, targetPort: 8470}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ripemap-dashboard
spec:
  replicas: 2
  selector:
    matchLabels: &dashboard {app: ripemap, part: dashboard}
  template:
    metadata: {labels: *dashboard}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: dashboard
          image: localhost/ripemap
          imagePullPolicy: IfNotPresent
          command: [ripemap, serve, --host, 0.0.0.0]
          env:
            - {name: RIPEMAP_ATLAS, valueFrom: {secretKeyRef: {name: ripemap, key: atlas}}}
            - {name: RIPEMAP_TOKEN, valueFrom: {secretKeyRef: {name: ripemap, key: token}}}
          readinessProbe: {tcpSocket: {port: 8470}}
          resources: {requests: {cpu: 250m, memory: 1Gi}}
