# The shared deployment. docs/operations.md says how to make the two passwords and the first admin.
name: genofill

x-environment: &environment
  GENOFILL_DATABASE_URL: postgresql://genofill:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/genofill
  GENOFILL_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  GENOFILL_PUBLIC_URL: ${GENOFILL_PUBLIC_URL:-}
  GENOFILL_FIRST_ADMIN: "false" # Docker would keep the printed token in its log

x-genofill: &genofill
  build: { context: ., target: cpu }
  environment: *environment
  volumes: [data:/data]
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: *genofill
  networks: [private]
  healthcheck:
    test: [CMD, genofill, worker, --check]
    interval: 60s
    timeout: 20s
    start_period: 30s

services:
  api:
    <<: *genofill
    command: [genofill, serve, --no-worker, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    networks: [private, public]
    ports: ["127.0.0.1:8000:8000"] # for a TLS proxy on this machine
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      timeout: 10s
      start_period: 30s

  worker:
    <<: *worker
    command: [genofill, worker, --queue, cpu]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: { context: ., target: gpu }
    command: [genofill, worker, --queue, gpu, --gpu, "0"] # for a second card, copy this service with --gpu 1
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  redis:
    image: redis:7-alpine
    user: redis
    # Nothing is saved: lost messages are sent again from the database.
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    networks: [private]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]
      interval: 5s

  postgres:
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: genofill
      POSTGRES_DB: genofill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [database:/var/lib/postgresql/data]
    networks: [private]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, genofill]
      interval: 5s

networks:
  private: { internal: true } # so a worker, which opens users' files, can reach nothing outside
  public: {}

volumes:
  data: {}
  database: {}
