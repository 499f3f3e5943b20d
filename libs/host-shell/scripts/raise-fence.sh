# Replaces the fence SEEN with FENCE, unless someone else has moved it since it was read.

[ "$(current_fence)" = "$SEEN" ] || fail moved "$(current_fence)"
take_lock
[ "$(current_fence)" = "$SEEN" ] || fail moved "$(current_fence)"
problem=$({ printf '%s' "$FENCE" | LC_ALL=C cat >"$STATE/fence.new"; } 2>&1) ||
  fail host_command_failed "$problem"
mv -f "$STATE/fence.new" "$STATE/fence" || fail host_command_failed "cannot write $STATE/fence"
