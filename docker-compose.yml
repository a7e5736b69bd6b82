# POSTGRES_PASSWORD and KAFKA_PASSWORD must be set, in the environment or in .env. See docs/operation.md.
name: rumorwatch

x-role: &role
  build: .
  init: true
  restart: unless-stopped
  environment: &settings
    RUMORWATCH_KAFKA: kafka:19092
    RUMORWATCH_KAFKA_SECURITY_PROTOCOL: SASL_PLAINTEXT
    RUMORWATCH_KAFKA_USERNAME: rumorwatch
    RUMORWATCH_KAFKA_PASSWORD: ${KAFKA_PASSWORD}
    RUMORWATCH_DATABASE_URL: postgresql://rumorwatch@postgres/rumorwatch
    # Where alerts say that the desk is.
    RUMORWATCH_WEB_URL: ${RUMORWATCH_WEB_URL:-}
    # Kept out of the URL, where some characters would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a password of your own}
  depends_on:
    kafka: { condition: service_healthy }
    postgres: { condition: service_healthy }

x-health: &health
  interval: 15s
  timeout: 15s
  retries: 4
  start_period: 3m

x-scorer: &scorer
  <<: *role
  command: [run, scorer]
  volumes:
    - cache:/home/rumorwatch/.cache
  healthcheck:
    <<: *health
    test: [CMD, rumorwatch, status, --role, scorer]

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      # The host's users can reach a container's own address too, so both need the password.
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:SASL_PLAINTEXT,HOST:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL: PLAIN
      KAFKA_LISTENER_NAME_INTERNAL_PLAIN_SASL_JAAS_CONFIG: &login >-
        org.apache.kafka.common.security.plain.PlainLoginModule required
        username="rumorwatch" password="${KAFKA_PASSWORD}"
        user_rumorwatch="${KAFKA_PASSWORD:?set KAFKA_PASSWORD to letters and digits of your own}";
      KAFKA_LISTENER_NAME_HOST_PLAIN_SASL_JAAS_CONFIG: *login
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_FLUSH_INTERVAL_MS: 1000
      KAFKA_LOG_FLUSH_SCHEDULER_INTERVAL_MS: 1000
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      <<: *health
      # Kafka opens the port only once it has recovered its logs.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/19092"]

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256m
    # Statements and the details of errors hold posts, and are kept out of its log.
    command: [postgres, --log_min_error_statement=panic, --log_error_verbosity=terse]
    ports:
      - 127.0.0.1:5432:5432
    environment:
      POSTGRES_USER: rumorwatch
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      <<: *health
      # Over TCP, because the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rumorwatch]

  ingest:
    <<: *role
    command: [run, ingest]
    healthcheck:
      <<: *health
      test: [CMD, rumorwatch, status, --role, ingest]

  scorer:
    <<: *scorer
    environment:
      <<: *settings
      RUMORWATCH_DEVICE: cpu

  scorer-gpu:
    <<: *scorer
    profiles: [gpu]
    environment:
      <<: *settings
      RUMORWATCH_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  relay:
    <<: *role
    command: [run, relay]
    environment:
      <<: *settings
      RUMORWATCH_WEBHOOK_URL: ${RUMORWATCH_WEBHOOK_URL:-}
      RUMORWATCH_WEBHOOK_SECRET: ${RUMORWATCH_WEBHOOK_SECRET:-}
      RUMORWATCH_WEBHOOK_FORMAT: ${RUMORWATCH_WEBHOOK_FORMAT:-}
      RUMORWATCH_RETENTION: ${RUMORWATCH_RETENTION:-}
    healthcheck:
      <<: *health
      test: [CMD, rumorwatch, status, --role, relay]

  web:
    <<: *role
    profiles: [desk]
    command: [run, web]
    ports:
      - 127.0.0.1:8750:8750
    environment:
      <<: *settings
      RUMORWATCH_WEB_ADDRESS: 0.0.0.0:8750
      RUMORWATCH_WEB_TOKEN: ${RUMORWATCH_WEB_TOKEN:-}
    healthcheck:
      <<: *health
      test: [CMD, rumorwatch, status, --role, web]

volumes:
  cache:
  kafka:
  postgres:
