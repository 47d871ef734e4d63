#!/usr/bin/env bash
# Checks that the named prerequisites are present, and installs the missing ones with apt or Homebrew.
# It asks first on a terminal, and leaves no system service newly running or enabled.
#
#   scripts/setup.sh [go] [postgres] [redis] [cc] [pgrep] [git] [chromium] [pgbouncer] [prometheus] [nginx]
#                    [micromamba] [compose] [shellcheck] [java] [maven] [mariadb]
set -euo pipefail

readonly min_postgres=15 min_redis=7

die() {
	printf '%s\n' "$@" >&2
	exit 1
}

has() { command -v "$1" >/dev/null; }

first_number() { sed -n '1s/^[^0-9]*\([0-9]*\).*/\1/p'; }

# recent MAJOR PROGRAM... succeeds if one of the programs is of that major version or later.
recent() {
	local wanted=$1 program major
	shift
	for program; do
		major=$("$program" --version 2>/dev/null | first_number) || continue
		((${major:-0} >= wanted)) && return
	done
	return 1
}

# The servers are looked for where internal/stack looks for them.
present() {
	case $1 in
	postgres)
		recent $min_postgres postgres /usr/lib/postgresql/*/bin/postgres /usr/pgsql-*/bin/postgres \
			{/opt/homebrew,/usr/local,/home/linuxbrew/.linuxbrew}/opt/postgresql*/bin/postgres
		;;
	redis) recent $min_redis redis-server {/opt/homebrew,/usr/local}/bin/redis-server ;;
	java) recent 17 java /usr/lib/jvm/*/bin/java {/opt/homebrew,/usr/local}/opt/openjdk*/bin/java ;;
	maven) has mvn ;;
	mariadb) has mariadb-install-db ;;
	cc) echo '#include <stdlib.h>' | ${CC:-cc} -E - >/dev/null 2>&1 ;;
	chromium) has chromium || has chromium-browser || has google-chrome || [[ -d "/Applications/Google Chrome.app" ]] ;;
	compose) docker compose version >/dev/null 2>&1 || has docker-compose ;;
	prometheus) has prometheus && has promtool ;;
	nginx | pgbouncer) has "$1" || [[ -x /usr/sbin/$1 ]] ;;
	go | git | pgrep | micromamba | shellcheck) has "$1" ;;
	*) die "$0: unknown prerequisite: $1" ;;
	esac
}

# lookup NAME sets what to call a prerequisite, and its packages where there are any.
# shellcheck disable=SC2034 # read as ${!manager}
lookup() {
	case $1 in
	go) title="Go 1.26 or later (https://go.dev/dl/)" apt="" brew="" ;;
	postgres) title="Postgres $min_postgres or later" apt=postgresql brew=postgresql@17 ;;
	redis) title="Redis $min_redis or later" apt=redis-server brew=redis ;;
	cc) title="a C compiler, for the race detector (on macOS: xcode-select --install)" apt="gcc libc6-dev" brew="" ;;
	pgrep) title="pgrep, from procps" apt=procps brew="" ;;
	chromium) title="Chromium or Chrome, for the browser test" apt=chromium brew=google-chrome ;;
	prometheus) title="Prometheus and promtool, for the alerts and the dashboard" apt=prometheus brew=prometheus ;;
	git) title="Git, to build the last release" apt=git brew=git ;;
	pgbouncer) title="PgBouncer, for the tests of a pooler in front" apt=pgbouncer brew=pgbouncer ;;
	nginx) title="nginx, for the test of a proxy in front" apt=nginx brew=nginx ;;
	micromamba) title="micromamba, which installs the newest servers (https://mamba.readthedocs.io)" apt="" brew=micromamba ;;
	compose) title="Docker Compose" apt=docker-compose brew=docker-compose ;;
	java) title="Java 17 or later, for Kafka" apt=default-jre-headless brew=openjdk ;;
	maven) title="Maven, which fetches Kafka, Debezium and Canal" apt=maven brew=maven ;;
	mariadb) title="MariaDB, for the test of Canal" apt=mariadb-server brew=mariadb ;;
	shellcheck) title=ShellCheck apt=shellcheck brew=shellcheck ;;
	esac
}

confirm() {
	[[ -t 0 ]] || return 0
	local answer
	read -r -p "$1 [Y/n] " answer || answer=n
	[[ $answer =~ ^([Yy]|$) ]] || die "Nothing was installed."
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# refuse_old PACKAGE MAJOR URL stops before apt installs a server that would be of no use.
refuse_old() {
	local major
	major=$(LC_ALL=C apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9]*:\)\{0,1\}//p' | first_number)
	((${major:-0} >= $2)) || die "apt offers $1 ${major:-in no version}, and $2 or later is needed. See $3"
}

install_with_apt() {
	((EUID == 0)) || has sudo || die "That takes root, and there is no sudo. Run as root: $PWD/scripts/apt-install.sh $*"
	as_root apt-get update -qq || echo "Some package lists could not be updated; going on with the rest." >&2
	[[ " $* " != *" postgresql "* ]] || refuse_old postgresql $min_postgres https://www.postgresql.org/download/linux/
	[[ " $* " != *" redis-server "* ]] || refuse_old redis-server $min_redis https://redis.io/downloads/
	as_root "$(dirname "$0")/apt-install.sh" "$@"
}

manager=none
if [[ $OSTYPE == linux* ]] && has apt-get; then
	manager=apt
elif has brew; then
	manager=brew
fi

missing=() packages=() by_hand=false
for name; do
	present "$name" && continue
	lookup "$name"
	echo "Missing: $title" >&2
	missing+=("$name")
	# shellcheck disable=SC2206 # one prerequisite may take several packages
	if [[ ${!manager:-} ]]; then packages+=(${!manager}); else by_hand=true; fi
done
((${#missing[@]} > 0)) || exit 0
if $by_hand; then die "Install the above, then try again."; fi

confirm "Install ${packages[*]} with $manager? No service will be started or enabled."
case $manager in
apt) install_with_apt "${packages[@]}" ;;
brew) brew install "${packages[@]}" ;;
esac

for name in "${missing[@]}"; do
	lookup "$name"
	present "$name" || die "Still missing after the installation: $title"
done
