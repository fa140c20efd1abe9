# Start it with `make up`, which writes the secrets to .env first. See docs/containers.md.
name: leanset

x-s3: &s3
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run make up}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run make up}
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
  AWS_ENDPOINT_URL: http://seaweedfs:8333

x-airflow-environment: &airflow-environment
  <<: *s3
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET_KEY:?run make up}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run make up}
  AIRFLOW__CORE__DAGS_FOLDER: /opt/leanset/dags
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__EXECUTOR: LocalExecutor
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?run make up}
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__PARALLELISM: "5"
  AIRFLOW__CORE__PLUGINS_FOLDER: /opt/leanset/plugins
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /opt/airflow/state/logins.json
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run make up}@postgres:5432/airflow
  AIRFLOW__LOGGING__BASE_LOG_FOLDER: /opt/airflow/state/logs
  AIRFLOW_CONN_SPARK_DEFAULT: '{"conn_type": "spark", "host": "spark://spark-master:7077"}'
  LEANSET_TABLES: /opt/leanset/dags/tables:/opt/leanset/deploy/tables

x-leanset: &leanset
  image: ${LEANSET_IMAGE:-leanset:0.3.0}
  pull_policy: never
  init: true
  restart: unless-stopped

x-airflow: &airflow
  <<: *leanset
  entrypoint: [airflow]
  environment: *airflow-environment
  volumes:
    - ./dags:/opt/leanset/dags:ro,z
    - airflow:/opt/airflow/state
  depends_on:
    init: {condition: service_completed_successfully}

x-patience: &patience
  interval: 5s
  timeout: 30s
  retries: 24
  start_period: 10m

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:16.4}
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]

  seaweedfs:
    image: ${SEAWEEDFS_IMAGE:-chrislusf/seaweedfs:4.48}
    restart: unless-stopped
    command:
      - server
      - -dir=/data
      - -ip=seaweedfs
      - -ip.bind=0.0.0.0
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      # By default there is a volume for each free GB, and a bucket takes up to seven.
      - -volume.max=10000
      - -s3
      - -s3.port=8333
      - -s3.port.iceberg=0
    # SeaweedFS makes these its administrator's keys, and then refuses unsigned requests.
    environment:
      AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run make up}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run make up}
    ports:
      - 127.0.0.1:${S3_PORT:-8333}:8333
    volumes:
      - seaweedfs:/data
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  spark-master:
    <<: *leanset
    entrypoint: [spark-class, org.apache.spark.deploy.master.Master]
    command: [--host, spark-master, --port, "7077", --webui-port, "8080"]
    environment:
      SPARK_DAEMON_JAVA_OPTS: &small-jvm -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false -Dspark.ui.killEnabled=false
    ports:
      - 127.0.0.1:${SPARK_PORT:-8090}:8080
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/json/"]

  spark-worker:
    <<: *leanset
    entrypoint: [spark-class, org.apache.spark.deploy.worker.Worker]
    command:
      - --cores
      - ${SPARK_WORKER_CORES:-2}
      - --memory
      - 2g
      - --webui-port
      - "8081"
      - --work-dir
      - /tmp/spark-work
      - spark://spark-master:7077
    # Tasks take their S3 keys from here, so none travels with a job.
    environment:
      <<: *s3
      SPARK_DAEMON_JAVA_OPTS: *small-jvm
      SPARK_WORKER_OPTS: -Dspark.worker.cleanup.enabled=true
    deploy:
      replicas: ${SPARK_WORKERS:-2}
    depends_on:
      spark-master: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8081/json/"]

  init:
    <<: *airflow
    build:
      context: .
      args:
        BASE_IMAGE: ${BASE_IMAGE:-debian:bookworm}
    restart: "no"
    entrypoint: [python, -m, deploy.initialise]
    environment:
      <<: *airflow-environment
      AIRFLOW_ADMIN_PASSWORD: ${AIRFLOW_ADMIN_PASSWORD:?run make up}
    depends_on:
      postgres: {condition: service_healthy}
      seaweedfs: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [api-server]
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:8080
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/api/v2/version"]

  # It also runs the tasks, and so the Spark drivers.
  scheduler:
    <<: *airflow
    command: [scheduler, --skip-serve-logs]
    depends_on:
      api-server: {condition: service_healthy}
      spark-worker: {condition: service_healthy}
    healthcheck:
      <<: *patience
      # `airflow jobs check` would spend seconds of CPU on imports every time.
      test:
        - CMD-SHELL
        - >-
          curl --silent http://api-server:8080/api/v2/monitor/health
          | grep --quiet '"scheduler":{"status":"healthy"'

  dag-processor:
    <<: *airflow
    command: [dag-processor]
    healthcheck:
      <<: *patience
      test:
        - CMD-SHELL
        - >-
          curl --silent http://api-server:8080/api/v2/monitor/health
          | grep --quiet '"dag_processor":{"status":"healthy"'

volumes:
  airflow:
  postgres:
  seaweedfs:
