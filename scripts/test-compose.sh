#!/usr/bin/env bash
# Runs the black-box suite against a copy of the compose stack, then removes that copy. The copy has
# its own project name, and so its own volumes, and five ports from TEST_COMPOSE_PORT up.
# Arguments go to go test.
set -euo pipefail
cd "$(dirname "$0")/.."

port=${TEST_COMPOSE_PORT:-19400}
export APP1_PORT=$port APP2_PORT=$((port + 1))
export PRIMARY_PORT=$((port + 2)) REPLICA_PORT=$((port + 3)) REDIS_PORT=$((port + 4))
export API_TOKEN=test-token-not-for-production

export BLACKBOX_URLS=http://127.0.0.1:$APP1_PORT,http://127.0.0.1:$APP2_PORT
export BLACKBOX_TOKEN=$API_TOKEN
export BLACKBOX_DATABASE_URL="postgres://postgres:dev-password@127.0.0.1:$PRIMARY_PORT/shelflife?sslmode=disable"
export BLACKBOX_REPLICA_URL="postgres://postgres:dev-password@127.0.0.1:$REPLICA_PORT/shelflife?sslmode=disable"
export BLACKBOX_REDIS_URL=redis://:dev-password@127.0.0.1:$REDIS_PORT/0

# The suite splits its command at spaces, and the path of a checkout may hold some. A link's does not.
link=$(mktemp -d /tmp/shelflife-compose.XXXXXX)/checkout
ln -s "$PWD" "$link"
export BLACKBOX_COMPOSE="$link/scripts/compose.sh -p shelflife-test-$port -f $link/docker-compose.yml"
compose() { $BLACKBOX_COMPOSE "$@"; }

finish() {
	local status=$?
	((status == 0)) || compose logs --no-color --tail 15 || true
	compose down --volumes --rmi local || status=$?
	rm -r "$(dirname "$link")"
	exit "$status"
}
trap finish EXIT

# Compose 1 has no "up --wait".
await_healthy() {
	local deadline=$((SECONDS + 120)) container
	container=$(compose ps -q "$1")
	until [[ $(docker inspect --format '{{.State.Health.Status}}' "$container") == healthy ]]; do
		if ((SECONDS > deadline)); then
			echo "$1 did not become healthy" >&2
			return 1
		fi
		sleep 1
	done
}

compose down --volumes # what a killed run left
compose up --build -d
await_healthy app1
await_healthy app2
go test -tags compose -count=1 ./test/blackbox/... "$@"
