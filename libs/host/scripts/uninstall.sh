# Stops the hub and deletes what Drover put on the host. A binary that someone else installed
# stays, as does the hub's own state, sessions included.

lock_behind_fence
stop_running_hub
directory=${TARGET%/*}
if [ -f "$TARGET" ] && grep -qsx "$(digest_of "$TARGET")" "$STATE/installed"; then
  problem=$(LC_ALL=C rm -f "$TARGET" 2>&1) || fail host_command_failed "$problem"
fi
problem=$(LC_ALL=C rm -rf "$directory"/.evener-staged-* "$directory/.evener-replaced" \
  "$directory/.evener-previous" "$STATE" 2>&1) || fail host_command_failed "$problem"
