# Runs docker-compose.yml under the strategy cdc-versioned, with its relay on Debezium and Kafka.
# FOR DEVELOPMENT: neither asks for a password.
#
#   docker compose -f docker-compose.yml -f docker-compose.kafka.yml up --build

x-app: &app
  environment:
    CACHE_STRATEGY: cdc-versioned
    RELAY_SOURCE: kafka
    KAFKA_BROKERS: kafka:9092

services:
  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
      interval: 10s
      start_period: 60s

  connect:
    image: quay.io/debezium/connect:3.3
    environment:
      BOOTSTRAP_SERVERS: kafka:9092
      GROUP_ID: connect
      CONFIG_STORAGE_TOPIC: connect.configs
      OFFSET_STORAGE_TOPIC: connect.offsets
      STATUS_STORAGE_TOPIC: connect.statuses
      # By default a worker that was killed gets its connector back only after five minutes.
      CONNECT_SCHEDULED_REBALANCE_MAX_DELAY_MS: "0"
    depends_on:
      kafka: {condition: service_healthy}

  # It waits for an instance to be ready, since the connector needs the table that the migrations make.
  connector:
    image: curlimages/curl:8.16.0
    command: >-
      --fail-with-body --no-progress-meter --retry 60 --retry-delay 2 --retry-all-errors http://app1:8080/readyz --next
      --fail-with-body --no-progress-meter --retry 60 --retry-delay 2 --retry-all-errors --output /dev/null
      --request PUT --json @/connector.json http://connect:8083/connectors/shelflife/config
    volumes:
      - ./deploy/debezium/connector.json:/connector.json:ro
    depends_on: [connect, app1]

  app1: *app
  app2: *app
