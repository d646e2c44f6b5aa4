name: earbone

x-unprivileged: &unprivileged
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service-image: &service-image
  context: .
  dockerfile: docker/Dockerfile
  target: service
  args: { EXTRAS: "${EARBONE_EXTRAS:-}" }

services:
  service:
    <<: *unprivileged
    build: *service-image
    ports: ["127.0.0.1:${EARBONE_PORT:-8000}:8000"]
    environment:
      - EARBONE_API_KEY
      - EARBONE_ALLOWED_ORIGINS
      - EARBONE_REQUIRED_TASKS
      - EARBONE_MAX_UPLOAD_BYTES
      - EARBONE_MAX_DURATION_S
      - EARBONE_MAX_CHANNELS
      - EARBONE_MAX_SAMPLE_RATE
      - EARBONE_MAX_HELD_BYTES
      - EARBONE_WORKERS
      - EARBONE_QUEUE
      - EARBONE_MAX_STREAMS
      - EARBONE_UPLOAD_TIMEOUT_S
      - EARBONE_SHUTDOWN_TIMEOUT_S
    volumes: ["${EARBONE_BUNDLES:-models}:/models"]
    stop_grace_period: 30s
    restart: unless-stopped

  listen:
    <<: *unprivileged
    profiles: [listen]
    build: *service-image
    # With no stream it waits, since a container that ends would be started again and again.
    command:
      - sh
      - -c
      - |
        [ -n "$$EARBONE_STREAM" ] && exec earbone listen orca "$$EARBONE_STREAM" --clips /clips
        echo "EARBONE_STREAM is not set. Set it, and run docker compose up again." >&2
        exec sleep infinity
    environment: [EARBONE_STREAM, EARBONE_WEBHOOK]
    volumes: ["${EARBONE_BUNDLES:-models}:/models", "clips:/clips"]
    healthcheck: { disable: true }
    restart: unless-stopped

  watch:
    <<: *unprivileged
    profiles: [watch]
    build: *service-image
    command: [earbone, watch, /watch/sites.toml, --host, 0.0.0.0]
    ports: ["127.0.0.1:${EARBONE_WATCH_PORT:-8001}:8001"]
    environment: [EARBONE_API_KEY]
    volumes:
      - ${EARBONE_BUNDLES:-models}:/models
      - heard:/watch
      - type: bind
        source: ${EARBONE_SITES:-./sites.toml}
        target: /watch/sites.toml
        read_only: true
        bind: { create_host_path: false }
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8001/health', trust_env=False).raise_for_status()"]
      interval: 30s
      start_period: 30s
    stop_grace_period: 60s
    restart: unless-stopped

  trainer:
    <<: *unprivileged
    profiles: [trainer]
    build:
      <<: *service-image
      target: trainer
      args: { EXTRAS: "${EARBONE_EXTRAS:-}", CUDA: "${EARBONE_CUDA:-}" }
    volumes: ["${EARBONE_BUNDLES:-models}:/models", "cache:/cache", "${EARBONE_DATA:-./data}:/data:ro"]

volumes:
  models:
  cache:
  clips:
  heard:
