#!/bin/sh
# Fills a directory with the compose stack's secrets. One that exists is never replaced.
set -eu
cd "$1"
umask 077

random() { node -p 'crypto.randomBytes(32).toString("hex")'; }

# Renamed into place, so that a start which is cut short leaves no half of a secret.
keep() {
  [ ! -s "$1" ] || return 0
  printf '%s\n' "$2" >"$1.new"
  chmod "${3:-600}" "$1.new"
  sync "$1.new"
  mv "$1.new" "$1"
  echo "made $1"
}

key=$(random)
postgres=$(random)
redis=$(random)
keep secret-key "$key"
keep postgres-password "$postgres"
# Redis reads this under an account of its own.
keep redis.conf "requirepass $redis" 644
keep database-url "postgres://drover:$(cat postgres-password)@postgres/drover"
keep redis-url "redis://:$(cut -d ' ' -f 2 redis.conf)@redis"
