# Set the four secrets in .env first: see docs/operating.md.
name: stethos

x-environment: &environment
  STETHOS_ADMIN_KEY: ${STETHOS_ADMIN_KEY:?Set it in .env}
  STETHOS_DATABASE_URL: postgresql://stethos:${POSTGRES_PASSWORD:?Set it in .env}@postgres/stethos
  STETHOS_BROKER_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379/0
  STETHOS_STORAGE_URL: s3://stethos
  AWS_ACCESS_KEY_ID: stethos
  AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:?Set it in .env}
  AWS_ENDPOINT: http://storage:8333
  AWS_ALLOW_HTTP: "true"

x-service: &service
  environment: *environment
  restart: unless-stopped
  init: true
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }
    storage: { condition: service_healthy }

services:
  api:
    <<: *service
    build: { context: ., target: api }
    ports: ["${STETHOS_LISTEN:-127.0.0.1:8000}:8000"]

  worker:
    <<: *service
    build: { context: ., target: worker }
    volumes: [worker:/data]

  # docker compose --profile gpu up --scale worker=0
  gpu-worker:
    <<: *service
    profiles: [gpu]
    build: { context: ., target: worker }
    volumes: [worker:/data]
    environment:
      <<: *environment
      STETHOS_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  migrate:
    build: { context: ., target: api }
    command: [stethos, migrate]
    environment: *environment
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: stethos
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, stethos]
      interval: 3s
      retries: 20

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 3s
      retries: 20

  storage:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -s3, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -s3.ip.bind=0.0.0.0, -volume.max=0, -master.volumeSizeLimitMB=1024]
    environment:
      AWS_ACCESS_KEY_ID: stethos
      AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET}
    volumes: [storage:/data]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8333/healthz"]
      interval: 3s
      retries: 40

volumes:
  postgres:
  storage:
  worker:
