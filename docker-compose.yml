# Two instances of the catalog, a Postgres primary with a streaming replica, and Redis.
# FOR DEVELOPMENT: the token and the passwords below are public, so every port is on loopback.

x-postgres-command: &postgres-command
  # Both servers take the same settings: a replica refuses to start with lower limits than its primary.
  - postgres
  - --max_connections=200
  - --max_slot_wal_keep_size=1GB # a stopped replica's slot cannot fill the disk
  - --hot_standby_feedback=on

x-postgres-health: &postgres-health
  # Over TCP, because the socket answers already while the image initialises the database.
  test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
  interval: 2s
  start_period: 60s

x-app: &app
  build: .
  environment:
    DATABASE_URL: postgres://postgres:dev-password@primary/shelflife?sslmode=disable
    DATABASE_REPLICA_URL: postgres://postgres:dev-password@replica/shelflife?sslmode=disable
    REDIS_URL: redis://:dev-password@redis:6379/0
    API_TOKEN: ${API_TOKEN:-dev-token-not-for-production}
    SEED: "true"
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 30s
  depends_on:
    primary: {condition: service_healthy}
    replica: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  primary:
    image: postgres:17
    command: *postgres-command
    environment:
      POSTGRES_PASSWORD: dev-password
      POSTGRES_DB: shelflife
    volumes:
      - primary-data:/var/lib/postgresql/data
      - ./deploy/allow-replication.sh:/docker-entrypoint-initdb.d/allow-replication.sh:ro
    ports: ["127.0.0.1:${PRIMARY_PORT:-15432}:5432"]
    healthcheck: *postgres-health

  replica:
    image: postgres:17
    user: postgres
    entrypoint: [bash, /start-replica.sh]
    command: *postgres-command
    environment:
      PRIMARY_URL: postgres://postgres:dev-password@primary/postgres?sslmode=disable
      PGDATA: /var/lib/postgresql/data/replica
    volumes:
      - replica-data:/var/lib/postgresql/data
      - ./deploy/start-replica.sh:/start-replica.sh:ro
    ports: ["127.0.0.1:${REPLICA_PORT:-15433}:5432"]
    healthcheck: *postgres-health
    depends_on:
      primary: {condition: service_healthy}

  redis:
    image: redis:8
    # No snapshots, as it holds nothing that cannot be loaded again.
    command: [redis-server, --save, "", --requirepass, dev-password, --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    environment:
      REDISCLI_AUTH: dev-password
    tmpfs: [/data]
    ports: ["127.0.0.1:${REDIS_PORT:-16379}:6379"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 60s

  app1:
    <<: *app
    ports: ["127.0.0.1:${APP1_PORT:-8080}:8080"]

  app2:
    <<: *app
    ports: ["127.0.0.1:${APP2_PORT:-8081}:8080"]

volumes:
  primary-data:
  replica-data:
