#!/usr/bin/env bash
# Starts a streaming replica of PRIMARY_URL in PGDATA, cloning the primary first if need be.
set -euo pipefail

readonly slot=replica

on_primary() { psql "$PRIMARY_URL" --no-psqlrc --tuples-only --no-align --command "$1"; }

# A replica that fell further behind than max_slot_wal_keep_size, or whose primary was replaced, can
# never catch up. A promoted one has no standby.signal, and is left alone.
usable_slots="SELECT count(*) FROM pg_replication_slots WHERE slot_name = '$slot' AND wal_status <> 'lost'"
if [[ -e $PGDATA/standby.signal && $(on_primary "$usable_slots") == 0 ]]; then
	echo "The primary no longer has the changes that this replica needs. Cloning it again."
	mv "$PGDATA" "$PGDATA.draft"
fi

# The clone gets its name only when it is whole, so an interrupted one is simply redone.
if [[ ! -d $PGDATA ]]; then
	rm -rf "$PGDATA.draft"
	on_primary "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '$slot'"
	pg_basebackup --dbname "$PRIMARY_URL" --pgdata "$PGDATA.draft" \
		--create-slot --slot $slot --write-recovery-conf --checkpoint fast
	mv "$PGDATA.draft" "$PGDATA"
fi

exec "$@"
