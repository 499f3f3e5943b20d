# Stops the hub and deletes what Drover put on the host. A binary that someone else installed
# stays, or comes back if it is still kept, as does the hub's own state, sessions included.

lock_behind_fence
if [ -n "$SUPERVISOR" ] && [ "$(service_pid)" != 0 ]; then control_service stop; fi
if seen_hub_is_running; then stop_hub "$HUB_PID"; fi
if grep -qs 'Written by Drover' "$OWN_UNIT"; then
  systemctl_in user disable evener-hub.service >/dev/null 2>&1
  rm -f "$OWN_UNIT"
  systemctl_in user daemon-reload
fi
rm -f "$OWN_AGENT"

directory=${TARGET%/*}
is_drovers() { grep -qsx "$(digest_of "$1")" "$STATE/installed"; }
if [ -f "$TARGET" ] && is_drovers "$TARGET"; then
  problem=$(LC_ALL=C rm -f "$TARGET" 2>&1) || fail host_command_failed "$problem"
fi
for kept in "$directory/.evener-replaced" "$directory/.evener-previous"; do
  if [ ! -e "$TARGET" ] && [ -f "$kept" ] && ! is_drovers "$kept"; then mv "$kept" "$TARGET"; fi
done
problem=$(LC_ALL=C rm -rf "$directory"/.evener-staged-* "$directory/.evener-replaced" \
  "$directory/.evener-previous" "$STATE" 2>&1) || fail host_command_failed "$problem"
