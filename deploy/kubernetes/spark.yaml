# A standalone Spark cluster. Scale the workers to scale the stream.
apiVersion: v1
kind: Service
metadata:
  name: ripemap-spark
spec:
  clusterIP: None
  selector: {app: ripemap, part: master}
  ports: [{name: master, port: 7077}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ripemap-master
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: &master {app: ripemap, part: master}
  template:
    metadata: {labels: *master}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: master
          image: localhost/ripemap
          imagePullPolicy: IfNotPresent
          command: [spark-class, org.apache.spark.deploy.master.Master, --host, $(SPARK_LOCAL_IP)]
          env:
            - {name: SPARK_LOCAL_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - name: SPARK_MASTER_OPTS
              value: -Dspark.master.rest.enabled=false -Dspark.deploy.maxExecutorRetries=-1
          resources: {requests: {cpu: 100m, memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ripemap-worker
spec:
  replicas: 2
  selector:
    matchLabels: &worker {app: ripemap, part: worker}
  template:
    metadata: {labels: *worker}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: worker
          image: localhost/ripemap
          imagePullPolicy: IfNotPresent
          command: [spark-class, org.apache.spark.deploy.worker.Worker]
          args:
            [--host, $(SPARK_LOCAL_IP), --cores, "4", --memory, 6g, --work-dir, /tmp/work,
             "spark://ripemap-spark:7077"]
          env:
            - {name: SPARK_LOCAL_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: SPARK_WORKER_OPTS, value: -Dspark.worker.cleanup.enabled=true}
          resources: {requests: {cpu: "4", memory: 10Gi}}
---
# Spark has no password, so only Ripemap's own pods may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ripemap-spark
spec:
  podSelector:
    matchLabels: {app: ripemap}
    matchExpressions: [{key: part, operator: In, values: [master, worker, stream]}]
  ingress:
    - from: [{podSelector: {matchLabels: {app: ripemap}}}]
