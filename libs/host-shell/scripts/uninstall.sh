# Deletes what Drover put on the host, once the hub has stopped. A binary that someone else installed
# stays, or comes back if it is still kept, as does the hub's own state, sessions included.

if grep -qs 'Written by Drover' "$OWN_UNIT"; then
  systemctl_in user disable evener-hub.service >/dev/null 2>&1
  rm -f "$OWN_UNIT"
  systemctl_in user daemon-reload
fi
rm -f "$OWN_AGENT"

if [ -z "$installed" ] && [ ! -f "$TARGET" ] && [ ! -e "$STATE/uninstalling" ] &&
  grep -qs . "$STATE/installed"; then
  report missing yes
else
  # An uninstall that is cut short must not take the file that it deleted for a lost one.
  touch "$STATE/uninstalling" 2>/dev/null
  paths=$installed$NEWLINE$KNOWN_PATHS$NEWLINE
  while [ -n "$paths" ]; do
    target=${paths%%"$NEWLINE"*} paths=${paths#*"$NEWLINE"}
    [ -n "$target" ] || continue
    directory=${target%/*}
    if is_drovers "$target"; then
      problem=$(LC_ALL=C rm -f "$target" 2>&1) || fail host_command_failed "$problem"
      [ ! -e "$target" ] || fail host_command_failed "$target is still there"
    fi
    for kept in "$directory/.evener-replaced" "$directory/.evener-previous"; do
      if [ ! -e "$target" ] && [ -f "$kept" ] && ! is_drovers "$kept"; then mv "$kept" "$target"; fi
    done
    problem=$(LC_ALL=C rm -rf "$directory"/.evener-staged-* "$directory/.evener-replaced" \
      "$directory/.evener-previous" 2>&1) || fail host_command_failed "$problem"
  done
  problem=$(LC_ALL=C rm -rf "$STATE" 2>&1) || fail host_command_failed "$problem"
fi
