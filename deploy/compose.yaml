# Kafka, Spark, PostGIS and the dashboard on one host. See docs/clusters.md.
# Only the drones' port, which has TLS and passwords, is open beyond this host.
x-ripemap: &ripemap
  # It is built here. A name without `localhost/` would be looked for on a public registry.
  image: localhost/ripemap
  pull_policy: never
  init: true
  restart: unless-stopped

x-atlas: &atlas
  RIPEMAP_ATLAS: postgresql://ripemap@127.0.0.1:15432/ripemap
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}

services:
  kafka:
    <<: *ripemap
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    network_mode: host
    command: [ripemap, broker, --port, "9092", --host, "${GATE_ADDRESS:?give this host's address}"]
    volumes: ["kafka:/home/ripemap/ripemap-broker"]

  postgis:
    image: postgis/postgis:17-3.5
    restart: unless-stopped
    environment:
      POSTGRES_USER: ripemap
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    ports: ["127.0.0.1:15432:5432"]
    volumes: ["atlas:/var/lib/postgresql/data"]

  spark-master:
    <<: *ripemap
    network_mode: host
    environment:
      SPARK_LOCAL_IP: 127.0.0.1
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false -Dspark.deploy.maxExecutorRetries=-1
    command: [spark-class, org.apache.spark.deploy.master.Master, --host, 127.0.0.1]

  spark-worker:
    <<: *ripemap
    network_mode: host
    environment:
      SPARK_LOCAL_IP: 127.0.0.1
    command:
      - spark-class
      - org.apache.spark.deploy.worker.Worker
      - --work-dir
      - /tmp/work
      - spark://127.0.0.1:7077

  stream:
    <<: *ripemap
    network_mode: host
    depends_on: [kafka, postgis, spark-master]
    environment: *atlas
    stop_grace_period: 5m
    command: [ripemap, stream, --bootstrap, "127.0.0.1:9092", --master, "spark://127.0.0.1:7077"]

  dashboard:
    <<: *ripemap
    network_mode: host
    depends_on: [postgis]
    environment: *atlas
    command: [ripemap, serve]

volumes:
  kafka:
  atlas:
