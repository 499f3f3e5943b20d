# Stops the running hub and starts BINARY, at most once for each KEY. UNDOES names an earlier key
# whose hub must go too, though it may never have come up far enough to be found another way.

# Runs in a session of its own, out of reach of whoever ends this script. It writes the journal
# entry itself, so no hub runs without one. The log is trimmed by a bystander and not through a
# pipe, whose breaking would end the hub.
# shellcheck disable=SC2016
LAUNCHER='
drover_entry=$1 drover_state=$2 drover_path=$3 drover_binary=$4 drover_kept=$5
shift 5
PATH=$drover_path DROVER_LOGIN=$drover_state/login
if [ -f "$drover_state/environment" ]; then . "$drover_state/environment"; fi
if [ -n "$drover_kept" ] && [ -f "$drover_state/options" ]; then . "$drover_state/options"; fi
load_login "$drover_binary"
add_login_path "$drover_path"
( (
  umask 077
  log=$drover_state/hub.log
  while sleep 2 && [ -d "$drover_state" ] && kill -0 $$; do
    if [ "$(wc -c <"$log")" -gt 8388608 ]; then tail -c 4194304 "$log" >"$log.1" && : >"$log"; fi
  done
) >/dev/null 2>&1 &)
(umask 077 && echo $$ >"$drover_entry") && exec "$drover_binary" hub "$@"'

start_bare() {
  mv -f "$STATE/hub.log" "$STATE/hub.log.1" 2>/dev/null
  cd "$HOME" || fail hub_launch_failed "cannot enter $HOME"
  if [ -n "$CONFIG_PATH" ]; then kept=; else kept=yes; fi
  set -- launcher "$entry" "$STATE" "$SEARCH_PATH" "$BINARY" "$kept" \
    ${CONFIG_PATH:+--config "$CONFIG_PATH"} ${ADDR:+--addr "$ADDR"}
  if has setsid; then
    setsid sh -c "$LOAD_LOGIN$LAUNCHER" "$@" </dev/null >>"$STATE/hub.log" 2>&1 &
  else
    # macOS has no setsid, and its nohup gives up where it cannot leave the console's session.
    # Job control gives the hub a group of its own. A new shell has it, and a subshell may not.
    sh -c 'set -m; "$@" </dev/null >>"$0" 2>&1 &' "$STATE/hub.log" sh -c "${LOAD_LOGIN}trap '' HUP$LAUNCHER" "$@"
  fi
  waited=0
  until [ -s "$entry" ]; do
    [ "$((waited += 1))" -lt 250 ] || fail hub_launch_failed "cannot write $entry"
    sleep 0.02
  done
}

restart_bare() {
  undone=$(contents_of "$STATE/journal/${UNDOES:-none}") && is_hub "$undone" && stop_hub "$undone"
  if seen_hub_is_running; then
    remember_launch "$HUB_PID"
    stop_hub "$HUB_PID"
  fi
  use_new_login
  if [ -z "$KEEPS_LOGIN" ] || [ -n "$BY_HAND" ]; then report_kept_variables; fi
  if [ -f "$BINARY" ]; then start_bare; fi
}

# The supervisor finishes what it was asked even if this script is ended, so the journal holds the
# pid from before: any other means that the restart has happened.
restart_service() {
  use_new_login
  printf '%s\n' "$SEARCH_PATH" >"$STATE/search-path"
  [ -s "$entry.before" ] || service_pid >"$entry.before"
  pid=$(service_pid) unloaded=
  if [ "$pid" = 0 ]; then
    if seen_hub_is_running; then stop_hub "$HUB_PID"; fi
    control_service start
  elif [ "$pid" = "$(contents_of "$entry.before")" ] && [ -z "$START_ONLY" ]; then
    control_service restart
  fi
  # Where launchd will not take the hub, it has to run all the same.
  if [ -n "$unloaded" ]; then start_bare && return; fi
  echo "$SERVICE" >"$entry"
}

lock_behind_fence
entry=$STATE/journal/$KEY
if [ ! -s "$entry" ]; then
  if [ -z "$SUPERVISOR" ] && was_started_by_hand "$HUB_PID"; then BY_HAND=yes; else BY_HAND=; fi
  # Such a hub may have had a newer profile than the last one read.
  if [ -z "$KEEPS_LOGIN" ] || [ -n "$BY_HAND" ] || [ ! -s "$STATE/login" ]; then read_login; fi
  if [ -n "$SUPERVISOR" ]; then restart_service; else restart_bare; fi
  find "$STATE/journal" -type f -mtime +30 -exec rm -f {} +
fi
