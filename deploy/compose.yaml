# The server on PostgreSQL. docs/operations.md says what goes into .env, beside this file.
name: grammar

services:
  grammar:
    build: ..
    restart: unless-stopped
    # Running calls get ten seconds, and upstream servers are ended after that.
    stop_grace_period: 30s
    # MCP servers and commands need a sandbox. Allow it with this, or run `grammar sandbox off` in the container.
    # security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      GRAMMAR_DATABASE_URL: postgres://grammar:${DATABASE_PASSWORD:?set it in deploy/.env}@postgres/grammar
      GRAMMAR_PUBLIC_URL: ${GRAMMAR_PUBLIC_URL:-}
      # A proxy on the host arrives from the network's gateway.
      GRAMMAR_TRUST_PROXY: 172.30.87.1
    ports:
      - 127.0.0.1:8787:8787
    volumes:
      - keys:/data

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    configs:
      - source: role
        target: /docker-entrypoint-initdb.d/role.sql
    healthcheck:
      # Over TCP, since the server that runs the first set-up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      retries: 12
    volumes:
      - database:/var/lib/postgresql/data

configs:
  # The server's role is no superuser, so D1_QUERY cannot read the database's files.
  role:
    content: |
      create role grammar login password '${DATABASE_PASSWORD}';
      create database grammar owner grammar;

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.87.0/24
          gateway: 172.30.87.1

volumes:
  keys:
  database:
