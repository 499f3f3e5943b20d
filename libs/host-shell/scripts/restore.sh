# Puts back the file whose digest is DIGEST. An empty DIGEST means that there was none.

lock_behind_fence
replaced=${TARGET%/*}/.evener-replaced
if [ -z "$DIGEST" ]; then
  rm -f "$TARGET"
  # With Drover's only binary gone, an uninstall has none to look for.
  grep -qsvxF -e "$TARGET" -e '' "$STATE/targets" || rm -f "$STATE/installed"
elif [ "$(digest_of "$TARGET")" != "$DIGEST" ]; then
  [ "$(digest_of "$replaced")" = "$DIGEST" ] || fail host_command_failed "$replaced is gone"
  problem=$(LC_ALL=C mv -f "$replaced" "$TARGET" 2>&1) || fail host_command_failed "$problem"
fi
