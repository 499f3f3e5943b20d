# The proxy's two forms. docker-compose.yml picks one, by whether DROVER_DOMAIN is set.
services:
  loopback:
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    ports: ['127.0.0.1:${DROVER_PORT:-9280}:9280']

  loopback-and-domain:
    extends: loopback
    command: [caddy, run, --config, /etc/caddy/Caddyfile.domain, --adapter, caddyfile]
    environment:
      DROVER_DOMAIN: ${DROVER_DOMAIN:-}
    ports: ['80:80', '443:443', '443:443/udp']
