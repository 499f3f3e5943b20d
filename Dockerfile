FROM node:26-trixie-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/build.mjs scripts/hub-file.mjs scripts/node-version.mjs scripts/
COPY apps apps
COPY libs libs
COPY migrations migrations
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:26-trixie-slim AS base
RUN apt-get update \
  && apt-get install -y --no-install-recommends tini \
  && rm -rf /var/lib/apt/lists/*
# Here and not in the compose file: Docker from snap starts no container that has no-new-privileges.
ENTRYPOINT ["setpriv", "--no-new-privs", "tini", "--"]

# A machine to try Drover on, for the compose file's demo profile.
FROM base AS demo-host
RUN apt-get update \
  && apt-get install -y --no-install-recommends openssh-server procps \
  && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_*
COPY deploy/demo-host.sh /usr/local/bin/demo-host
RUN chmod 644 /usr/local/bin/demo-host
USER node
CMD ["sh", "/usr/local/bin/demo-host"]

FROM base AS drover
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/package.json ./
COPY --from=build /app/dist dist
COPY deploy/make-secrets.sh ./
# COPY keeps a file's mode, and a clone made under a strict umask is its owner's alone.
RUN chmod 644 package.json make-secrets.sh
# A new volume takes the owner of the directory that it covers.
RUN ln -s /app/dist/drover.js /usr/local/bin/drover && install -d -o node -g node /secrets
ENV NODE_ENV=production DROVER_LISTEN=0.0.0.0:9280 DROVER_URL=http://127.0.0.1:9280
USER node
EXPOSE 9280
CMD ["drover", "serve"]
