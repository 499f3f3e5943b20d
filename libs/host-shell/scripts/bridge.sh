find_binary
if [ ! -e "$BINARY" ]; then
  echo "no hub is installed at $BINARY; looked in $SEARCH_PATH" >&2
  exit 1
fi
# A legacy bridge must be told the listener, and a newer one refuses to be.
if [ -n "$ADDR" ] && ! is_legacy "$(ask "$BINARY" launch-check --json)"; then ADDR=; fi
PATH=$SEARCH_PATH
unset NODE_OPTIONS
exec "$BINARY" hub attach --stdio ${CONFIG_PATH:+--config "$CONFIG_PATH"} ${ADDR:+--addr "$ADDR"}
