# The whole stack on one machine; docs/deployment.md explains it.
#   docker compose up --wait
#   docker compose --profile sample run --rm sample
name: tipcast

x-hardened: &hardened
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-healthcheck: &healthcheck
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 90s

x-tipcast: &tipcast
  <<: *hardened
  image: tipcast:0.1.0
  # The `secrets` service builds it; no registry has it.
  pull_policy: never
  init: true

x-settings: &settings
  TIPCAST_KAFKA: kafka:19092

x-stores: &stores
  kafka: { condition: service_healthy }
  redis: { condition: service_healthy }

services:
  secrets:
    <<: *tipcast
    build: { context: ., dockerfile: deploy/Dockerfile }
    pull_policy: build
    command: [python, /opt/tipcast/generate_secrets.py, /run/generated]
    # New volumes belong to root.
    user: root
    network_mode: none
    restart: "no"
    volumes:
      - tipcast-secrets:/run/generated/tipcast
      - redis-secrets:/run/generated/redis
      - prometheus-secrets:/run/generated/prometheus
      - grafana-secrets:/run/generated/grafana

  kafka:
    <<: *hardened
    image: apache/kafka:4.3.1
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: STACK://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka-data:/var/lib/kafka/data"]
    stop_grace_period: 30s
    healthcheck:
      <<: *healthcheck
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]

  redis:
    <<: *hardened
    image: redis:8.10.0
    user: redis
    # No persistence: Redis holds a view, which the workers publish again.
    command: [redis-server, /run/secrets/redis.conf, --bind, 0.0.0.0, --port, "6379", --save, ""]
    volumes: ["redis-secrets:/run/secrets:ro"]
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      <<: *healthcheck
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /run/secrets/password) redis-cli -p 6379 ping | grep -q PONG"]

  worker:
    <<: *tipcast
    command: [tipcast, worker]
    environment:
      <<: *settings
      TIPCAST_METRICS_PORT: "9108"
    volumes: ["tipcast-secrets:/run/secrets:ro", "checkpoints:/var/lib/tipcast"]
    depends_on: *stores
    stop_grace_period: 60s
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9108/readyz')"]

  service:
    <<: *tipcast
    command: [tipcast, serve]
    environment:
      <<: *settings
      TIPCAST_PORT: "8000"
      TIPCAST_PROCESSES: "2"
      TIPCAST_ALLOWED_HOSTS: service
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["tipcast-secrets:/run/secrets:ro"]
    depends_on: *stores
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  sample:
    <<: *tipcast
    profiles: [sample]
    command:
      - sh
      - -ec
      - |
        for event_type in venues friends tips tweets; do
          python -m services.sample $$event_type | tipcast send $$event_type -
        done
    environment: *settings
    restart: "no"
    depends_on:
      worker: { condition: service_healthy }

  prometheus:
    <<: *hardened
    image: prom/prometheus:v3.13.1
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus-secrets:/run/secrets:ro
      - prometheus-data:/prometheus
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *hardened
    image: grafana/grafana:13.2.3
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/admin-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tipcast.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-secrets:/run/secrets:ro
      - grafana-data:/var/lib/grafana
    depends_on:
      prometheus: { condition: service_healthy }
    healthcheck:
      <<: *healthcheck
      test: [CMD, curl, -fsS, "http://127.0.0.1:3000/api/health"]

volumes:
  checkpoints:
  kafka-data:
  prometheus-data:
  grafana-data:
  tipcast-secrets:
  redis-secrets:
  prometheus-secrets:
  grafana-secrets:
