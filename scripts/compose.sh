#!/usr/bin/env bash
# Runs Docker Compose, as the plugin or as the standalone program.
if docker compose version >/dev/null 2>&1; then
	exec docker compose "$@"
elif command -v docker-compose >/dev/null; then
	exec docker-compose "$@"
fi
echo "Docker Compose is not installed. See https://docs.docker.com/compose/install/" >&2
exit 1
