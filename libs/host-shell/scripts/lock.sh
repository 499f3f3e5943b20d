# Precedes every script that changes the host. FENCE is "installation entry epoch name".

# A script that has started finishes even if its connection is lost.
trap : HUP PIPE

# Each contender makes a directory named after itself, and holds the lock if it then sees no
# other. A dead owner's is removed by name, so recovery can never take away a live one's.
take_lock() {
  { [ -d "$STATE/lock" ] && [ -d "$STATE/journal" ]; } || (umask 077 && mkdir -p "$STATE/lock" "$STATE/journal") ||
    fail host_command_failed "cannot create $STATE"
  # A script is a subshell, where $$ is the shell that waits for the next script.
  if is_linux; then read -r self _ </proc/self/stat; else self=$(exec sh -c 'echo $PPID'); fi
  claim=$STATE/lock/$EPOCH.$self.$(birth_of "$self")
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
      if [ "$tries" -ge 15 ] && [ "${name%%.*}" -lt "$EPOCH" ]; then end_script "${owner%%.*}"; fi
    done
    [ -z "$busy" ] && return
    rmdir "$claim"
    [ "$((tries += 1))" -lt 150 ] || fail host_command_failed "$STATE/lock is held by $name"
    sleep "0.1$((self % 10))"
  done
}

lock_behind_fence() {
  [ "$(current_fence)" = "$FENCE" ] || fail superseded "$(current_fence)"
  take_lock
  [ "$(current_fence)" = "$FENCE" ] || fail superseded "$(current_fence)"
}
