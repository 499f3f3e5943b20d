#!/bin/sh
# What the postgres image documents: it reads the password as root, makes a cluster and a
# database named after the user on first start, and then runs the command as postgres.
set -eu
as_postgres='setpriv --reuid=postgres --regid=postgres --init-groups'
if [ ! -s "$PGDATA/PG_VERSION" ]; then
  install -d -o postgres -m 700 "$PGDATA"
  install -o postgres "$POSTGRES_PASSWORD_FILE" /tmp/password
  # shellcheck disable=SC2086
  $as_postgres initdb --username="$POSTGRES_USER" --pwfile=/tmp/password $POSTGRES_INITDB_ARGS
  rm /tmp/password
  echo "create database $POSTGRES_USER" | $as_postgres postgres --single postgres
  echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
  echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
fi
# shellcheck disable=SC2086
exec $as_postgres "$@"
