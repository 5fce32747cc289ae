# A relay for one server, with Redis and a certificate that Caddy gets and renews.
name: perch

services:
  relay:
    build: ../..
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    # Any further PERCH_ variable goes there too.
    env_file: .env
    environment:
      PERCH_PUBLIC_URL: https://${PERCH_DOMAIN:?put the host name in .env}
      PERCH_SIGNING_KEY: ${PERCH_SIGNING_KEY:?put a key from openssl rand -base64 32 in .env}
      PERCH_REDIS: redis://redis:6379
      # A quarter of REDIS_MEMORY, so that one user cannot fill it.
      PERCH_MAX_STORAGE: ${PERCH_MAX_STORAGE:-256MiB}
      # Docker's own address ranges. No port is published, so the peer is Caddy.
      PERCH_TRUSTED_PROXY: 172.16.0.0/12,192.168.0.0/16
    networks: [front, store]
    depends_on: [redis]

  redis:
    image: redis:7.2-alpine
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory, "${REDIS_MEMORY:-1gb}", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    networks: [store]

  caddy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      PERCH_DOMAIN: ${PERCH_DOMAIN}
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "caddy:/data"]
    networks: [front]

networks:
  front:
  store:
    internal: true

volumes:
  redis:
  caddy:
