#!/usr/bin/env bash
# Runs the tests on Postgres 18 with Redis 8, and those that try Redis hardest again with Valkey 9.
# The servers come from conda-forge, and are kept in NEWEST_DIR. Arguments choose other packages for both runs.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly servers=${NEWEST_DIR:-$PWD/bin/.newest}

# install FOLDER PROGRAM PACKAGE gives each server a folder of its own, as Valkey has a redis-server too.
install() {
	[[ -x $servers/$1/bin/$2 ]] || micromamba create --quiet --yes --prefix "$servers/$1" --override-channels --channel conda-forge "$3"
}

# run FOLDER ARGUMENT... puts the servers first on PATH, where the tests look for them.
run() (
	export PATH=$servers/postgres/bin:$servers/$1/bin:$PATH
	shift
	echo "--- $(postgres --version), $(redis-server --version | cut -d ' ' -f 1-3), TEST_REDIS=${TEST_REDIS:-single}"
	go test -tags slow -count=1 -timeout 45m "$@"
)

install postgres postgres postgresql=18
install redis redis-server redis-server=8
install valkey valkey-server valkey-server=9

status=0
if (($# > 0)); then
	run redis "$@" || status=1
	run valkey "$@" || status=1
	exit $status
fi

# shellcheck disable=SC2046 # one word for each package
run redis $(go list ./...) || status=1
run redis ./test/slow/fault || status=1
run valkey ./internal/redisconn ./test/cache ./test/lock ./test/blackbox || status=1
run valkey ./test/slow/fault -run Redis || status=1
for server in redis valkey; do
	TEST_REDIS=cluster run $server ./test/cache || status=1
done
exit $status
