find_binary
if [ ! -e "$BINARY" ]; then
  echo "no hub is installed at $BINARY" >&2
  exit 1
fi
exec "$BINARY" hub attach --stdio ${CONFIG_PATH:+--config "$CONFIG_PATH"}
