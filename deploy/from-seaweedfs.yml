# For an installation whose files are in SeaweedFS. This copies and verifies them, and deletes nothing:
#
#   docker compose down --remove-orphans
#   docker compose -f docker-compose.yml -f deploy/from-seaweedfs.yml run --build --rm migrate
#   docker compose up --build --detach --remove-orphans
#
# If it names files that SeaweedFS has lost, go on without them:
#
#   docker compose run --rm migrate touch /files/from-seaweedfs
services:
  migrate:
    command:
      - sh
      - -ec
      - |
        STETHOS_STORAGE_URL=s3://stethos stethos migrate
        stethos verify --repair-from s3://stethos
        touch /files/from-seaweedfs
    environment:
      AWS_ACCESS_KEY_ID: stethos
      AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET:?Set it in .env}
      AWS_ENDPOINT: http://storage:8333
      AWS_ALLOW_HTTP: "true"
    depends_on:
      storage: { condition: service_healthy }

  storage:
    image: chrislusf/seaweedfs:4.18
    command: [server, -s3, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -s3.ip.bind=0.0.0.0, -volume.max=0, -master.volumeSizeLimitMB=1024]
    environment:
      AWS_ACCESS_KEY_ID: stethos
      AWS_SECRET_ACCESS_KEY: ${STORAGE_SECRET}
    volumes: [storage:/data]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8333/healthz"]
      interval: 3s
      retries: 40
