# Precedes every script that changes the host. FENCE is "installation entry epoch name".

# A script that has started finishes even if its connection is lost.
trap : HUP PIPE

end_group_of() {
  if [ -d /proc/self ]; then
    group=$(sed 's/.*) //' "/proc/$1/stat" | cut -d ' ' -f 3)
  else
    group=$(ps -o pgid= -p "$1" | tr -d ' ')
  fi
  [ "${group:-0}" -gt 1 ] && kill -s KILL -- "-$group"
}

# Each contender makes a directory named after itself, and holds the lock if it then sees no
# other. A dead owner's is removed by name, so recovery can never take away a live one's.
take_lock() {
  (umask 077 && mkdir -p "$STATE/lock" "$STATE/journal") ||
    fail host_command_failed "cannot create $STATE"
  claim=$STATE/lock/$EPOCH.$$.$(birth_of $$)
  trap 'rmdir "$claim" 2>/dev/null' EXIT
  tries=0
  while :; do
    problem=$(LC_ALL=C mkdir "$claim" 2>&1) || fail host_command_failed "$problem"
    busy=
    for other in "$STATE"/lock/*; do
      [ "$other" = "$claim" ] && continue
      name=${other##*/}
      owner=${name#*.}
      if [ "$(birth_of "${owner%%.*}")" != "${owner#*.}" ]; then
        rmdir "$other" 2>/dev/null
        continue
      fi
      busy=yes
      if [ "$tries" -ge 15 ] && [ "${name%%.*}" -lt "$EPOCH" ]; then end_group_of "${owner%%.*}"; fi
    done
    [ -z "$busy" ] && return
    rmdir "$claim"
    [ "$((tries += 1))" -lt 150 ] || fail host_command_failed "$STATE/lock is held by $name"
    sleep "0.1$(($$ % 10))"
  done
}

current_fence() { head -c 1024 "$STATE/fence" 2>/dev/null; }

lock_behind_fence() {
  [ "$(current_fence)" = "$FENCE" ] || fail superseded "$(current_fence)"
  take_lock
  [ "$(current_fence)" = "$FENCE" ] || fail superseded "$(current_fence)"
}

# Asks a hub to stop, and insists after STOP_TENTHS. Its sessions are other processes, and live on.
stop_hub() {
  born=$(birth_of "$1") || return 0
  kill -s TERM "$1"
  waited=0
  while [ "$(birth_of "$1")" = "$born" ]; do
    [ "$((waited += 1))" -eq "$STOP_TENTHS" ] && kill -s KILL "$1"
    [ "$waited" -lt "$((STOP_TENTHS + 50))" ] || fail hub_launch_failed "pid $1 does not exit"
    sleep 0.1
  done
}

# Stops the hub that `hub endpoint` named or, when that is silent, the one in the runtime record.
stop_running_hub() {
  [ -n "$HUB_PID" ] || HUB_PID=$(recorded_hub "$HUB_STATE_ROOT") || return
  birth_of "$HUB_PID" >/dev/null || return
  is_hub "$HUB_PID" || fail hub_launch_failed "pid $HUB_PID is not a hub of this user's"
  [ -z "$(unit_of "$HUB_PID")" ] || fail hub_launch_failed "systemd runs the hub as $(unit_of "$HUB_PID")"
  stop_hub "$HUB_PID"
}
