#!/bin/sh
# Runs a command with each file /run/secrets/TIPCAST_* as the variable of the same name, which
# keeps secrets out of the compose file and out of `docker inspect`.
set -eu

for secret in /run/secrets/TIPCAST_*; do
    if [ -f "$secret" ]; then
        value=$(cat "$secret")
        export "${secret##*/}=$value"
    fi
done
exec "$@"
