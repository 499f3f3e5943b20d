#!/usr/bin/env bash
# Starts the compose stack with its demo hosts, and runs a session through the proxy.
# The workflow runs this on Docker, and test/self-hosting/compose.slow.test.ts on the stand-in.
set -euo pipefail
cd "$(dirname "$0")/../.."

docker compose --profile demo up --wait
DROVER_TOKEN=$(docker compose exec -T drover drover token bootstrap)
export DROVER_TOKEN
drover() {
  docker compose exec -T -e DROVER_TOKEN -e DROVER_URL=http://proxy:9280 drover drover "$@"
}

drover release add --bundled --version smoke
drover host key | docker compose exec -T beta sh -c 'cat >> ~/.ssh/authorized_keys'
drover host add smoke node@beta:2222
drover host attach smoke
session=$(drover session start smoke --cwd /tmp)
drover session send "$session" 'id -un' | grep -x node
drover doctor

url=http://127.0.0.1:${DROVER_PORT:-9280}
curl -fsS -H "Authorization: Bearer $DROVER_TOKEN" "$url/v1/hosts/smoke" | grep '"attached":true'
test "$(curl -s -o /dev/null -w '%{http_code}' "$url/metrics")" = 404
