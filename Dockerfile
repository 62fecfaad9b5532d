FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY . .
# Installing also builds, by the prepare script.
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# tini reaps what upstream servers and commands leave behind. git lands work. bubblewrap is the sandbox,
# which starts only where the container may make namespaces: see docs/operations.md.
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap ca-certificates git tini \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 0700 /data \
  && ln -s /app/dist/cli/main.js /usr/local/bin/grammar
WORKDIR /app
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/examples examples

ENV NODE_ENV=production GRAMMAR_DATA=/data GRAMMAR_HOST=0.0.0.0 GRAMMAR_PORT=8787
USER node
VOLUME /data
EXPOSE 8787
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.GRAMMAR_PORT}/healthz`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["tini", "--", "grammar"]
CMD ["serve", "--json"]
