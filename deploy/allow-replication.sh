#!/usr/bin/env bash
# Runs once, when the primary's data is created. The image's "host all" rule leaves out replication.
echo 'host replication postgres all scram-sha-256' >>"$PGDATA/pg_hba.conf"
