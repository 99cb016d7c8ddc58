# The driver. It needs a Secret `ripemap` with `atlas` (a postgresql:// URL) and `kafka.toml`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ripemap-stream
spec:
  # An atlas has one stream.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: &stream {app: ripemap, part: stream}
  template:
    metadata: {labels: *stream}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 300
      containers:
        - name: stream
          image: localhost/ripemap
          imagePullPolicy: IfNotPresent
          command: [ripemap, stream]
          args:
            [--kafka, /settings/kafka.toml, --master, "spark://ripemap-spark:7077",
             --conf, spark.driver.host=$(POD_IP), --conf, spark.driver.memory=2g]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: RIPEMAP_ATLAS, valueFrom: {secretKeyRef: {name: ripemap, key: atlas}}}
          volumeMounts: [{name: settings, mountPath: /settings, readOnly: true}]
          resources: {requests: {cpu: "1", memory: 3Gi}}
      volumes:
        - name: settings
          secret: {secretName: ripemap, items: [{key: kafka.toml, path: kafka.toml}]}
