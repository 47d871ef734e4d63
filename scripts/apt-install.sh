#!/usr/bin/env bash
# Installs Debian packages, as root, without starting or enabling the servers in them:
# Shelflife runs its own copies of their programs.
set -euo pipefail

readonly policy=/usr/sbin/policy-rc.d
readonly no_cluster=/etc/postgresql-common/createcluster.d/shelflife.conf

new_services=()
for service in postgresql redis-server prometheus nginx pgbouncer mariadb; do
	[[ -e /etc/init.d/$service ]] || new_services+=("$service")
done

restore() {
	rm -f "$policy" "$no_cluster"
	[[ ! -e $policy.saved ]] || mv "$policy.saved" "$policy"
	for service in "${new_services[@]}"; do
		[[ ! -e /etc/init.d/$service ]] || update-rc.d "$service" disable
	done
}

[[ ! -e $policy ]] || mv "$policy" "$policy.saved"
trap restore EXIT

# Packages ask this script whether they may start a service, and 101 means no.
printf '#!/bin/sh\nexit 101\n' >"$policy"
chmod 755 "$policy"
if [[ " $* " == *" postgresql "* ]]; then
	mkdir -p "$(dirname "$no_cluster")"
	echo 'create_main_cluster = false' >"$no_cluster"
fi

DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
