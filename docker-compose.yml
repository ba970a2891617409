# Set the three secrets in .env first: see docs/operating.md.
name: stethos

x-environment: &environment
  STETHOS_ADMIN_KEY: ${STETHOS_ADMIN_KEY:?Set it in .env}
  STETHOS_DATABASE_URL: postgresql://stethos:${POSTGRES_PASSWORD:?Set it in .env}@postgres/stethos
  STETHOS_BROKER_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis:6379/0
  # A folder, which Stethos syncs before it answers.
  STETHOS_STORAGE_URL: ${STETHOS_STORAGE_URL:-file:///files}

x-service: &service
  env_file: .env
  environment: *environment
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  api:
    <<: *service
    build: { context: ., target: api }
    volumes: [files:/files]
    environment:
      <<: *environment
      # A proxy on the host arrives from Docker's bridge, and its X-Forwarded headers would be ignored.
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1,172.16.0.0/12,192.168.0.0/16}
    ports: ["${STETHOS_LISTEN:-127.0.0.1:8000}:8000"]

  worker:
    <<: *service
    build: { context: ., target: worker }
    volumes: [files:/files, worker:/data]

  # docker compose --profile gpu up --scale worker=0
  gpu-worker:
    <<: *service
    profiles: [gpu]
    build: { context: ., target: worker }
    volumes: [files:/files, worker:/data]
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
    volumes: [files:/files]
    env_file: .env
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

volumes:
  files:
  postgres:
  worker:
