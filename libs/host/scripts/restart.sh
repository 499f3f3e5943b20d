# Stops the running hub and starts BINARY, at most once for each KEY. UNDOES names an earlier key
# whose hub must go too, though it may never have come up far enough to be found another way.

lock_behind_fence
entry=$STATE/journal/$KEY

if [ ! -s "$entry" ]; then
  undone=$(cat "$STATE/journal/${UNDOES:-none}" 2>/dev/null) && is_hub "$undone" && stop_hub "$undone"
  [ -n "$START_ONLY" ] || stop_running_hub

  if [ -f "$BINARY" ]; then
    mv -f "$STATE/hub.log" "$STATE/hub.log.1" 2>/dev/null
    cd "$HOME" || fail hub_launch_failed "cannot enter $HOME"
    # The hub leads its own process group, out of reach of whoever ends this script's. It writes
    # the journal entry itself, so no hub runs without one.
    if command -v setsid >/dev/null; then detach='setsid'; else detach='nohup' && set -m; fi
    # shellcheck disable=SC2016
    $detach sh -c 'echo $$ >"$0" && exec "$@"' "$entry" \
      "$BINARY" hub ${CONFIG_PATH:+--config "$CONFIG_PATH"} ${ADDR:+--addr "$ADDR"} \
      </dev/null >>"$STATE/hub.log" 2>&1 &
    waited=0
    until [ -s "$entry" ]; do
      [ "$((waited += 1))" -lt 500 ] || fail hub_launch_failed "cannot write $entry"
      sleep 0.01
    done
  fi
  find "$STATE/journal" -type f -mtime +30 -exec rm -f {} +
fi
