# `docker compose up --wait` needs no setting. See docs/operate/self-hosting.md.
name: drover

x-service: &service
  restart: unless-stopped
  # The default driver never rotates its logs.
  logging: { driver: local }

x-unprivileged: &unprivileged
  cap_drop: [ALL]

x-check: &check
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 2m

x-demo-host: &demo-host
  <<: [*service, *unprivileged]
  profiles: [demo]
  build: { context: ., target: demo-host }
  healthcheck:
    <<: *check
    test: [CMD, ssh-keyscan, -p, '2222', 127.0.0.1]

services:
  secrets:
    <<: *unprivileged
    build: .
    command: [sh, make-secrets.sh, /secrets]
    network_mode: none
    volumes: ['secrets:/secrets']

  postgres:
    <<: *service
    image: postgres:18-trixie
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: drover
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
      # Byte order keeps indexes valid when the image's libc changes.
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --lc-ctype=C.UTF-8
    shm_size: 256mb
    networks: [stores]
    volumes: ['secrets:/secrets:ro', 'postgres:/var/lib/postgresql']
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      <<: *check
      # Over TCP, because the image first runs a temporary server on the socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, drover]
    stop_grace_period: 1m

  redis:
    <<: [*service, *unprivileged]
    image: redis:8-alpine
    user: redis
    command: [redis-server, /secrets/redis.conf, --maxmemory-policy, noeviction, --save, '']
    networks: [stores]
    volumes: ['secrets:/secrets:ro']
    depends_on:
      secrets: { condition: service_completed_successfully }
    healthcheck:
      <<: *check
      test:
        - CMD-SHELL
        - REDISCLI_AUTH=$$(cut -d ' ' -f 2 /secrets/redis.conf) redis-cli ping | grep -q PONG

  drover:
    <<: [*service, *unprivileged]
    build: .
    deploy:
      replicas: ${DROVER_REPLICAS:-2}
    env_file:
      - { path: .env, required: false }
    environment:
      DATABASE_URL_FILE: /secrets/database-url
      REDIS_URL_FILE: /secrets/redis-url
      DROVER_SECRET_KEY_FILE: /secrets/secret-key
      DROVER_PUBLIC_URL: ${DROVER_PUBLIC_URL:-${DROVER_DOMAIN:+https://${DROVER_DOMAIN}}}
      # Docker gives the proxy some private address. Clients reach a replica only through the
      # proxy, which discards the X-Forwarded-* headers that they send.
      DROVER_TRUSTED_PROXIES: ${DROVER_TRUSTED_PROXIES:-uniquelocal}
    networks: [default, stores]
    volumes: ['secrets:/secrets:ro']
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      <<: *check
      test:
        - CMD
        - node
        - -e
        - fetch('http://127.0.0.1:9280/readyz').then(({ ok }) => process.exit(+!ok))
    stop_grace_period: 30s

  proxy:
    <<: *service
    extends:
      file: deploy/compose-proxy.yml
      service: loopback${DROVER_DOMAIN:+-and-domain}
    image: caddy:2-alpine
    volumes: ['./deploy/caddy:/etc/caddy:ro', 'certificates:/data']
    depends_on:
      drover: { condition: service_healthy }
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:9280/proxy-health']

  alpha:
    <<: *demo-host
    volumes: ['alpha:/home/node']

  beta:
    <<: *demo-host
    volumes: ['beta:/home/node']

networks:
  stores: { internal: true }

volumes:
  secrets:
  postgres:
  certificates:
  alpha:
  beta:
