name: earbone

x-unprivileged: &unprivileged
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  service:
    <<: *unprivileged
    build: { context: ., dockerfile: docker/Dockerfile, target: service }
    ports: ["127.0.0.1:${EARBONE_PORT:-8000}:8000"]
    environment:
      - EARBONE_API_KEY
      - EARBONE_MAX_UPLOAD_BYTES
      - EARBONE_MAX_DURATION_S
      - EARBONE_MAX_CHANNELS
      - EARBONE_MAX_SAMPLE_RATE
      - EARBONE_WORKERS
      - EARBONE_QUEUE
      - EARBONE_MAX_STREAMS
      - EARBONE_UPLOAD_TIMEOUT_S
    volumes: ["models:/models"]
    stop_grace_period: 30s
    restart: unless-stopped

  listen:
    <<: *unprivileged
    profiles: [listen]
    build: { context: ., dockerfile: docker/Dockerfile, target: service }
    command: [earbone, listen, orca, "${EARBONE_STREAM:-EARBONE_STREAM is not set}", --clips, /clips]
    environment: [EARBONE_WEBHOOK]
    volumes: ["models:/models", "clips:/clips"]
    healthcheck: { disable: true }
    restart: unless-stopped

  trainer:
    <<: *unprivileged
    profiles: [trainer]
    build: { context: ., dockerfile: docker/Dockerfile, target: trainer }
    volumes: ["models:/models", "cache:/cache", "${EARBONE_DATA:-./data}:/data:ro"]

volumes:
  models:
  cache:
  clips:
