# Renames STAGED over TARGET, keeping the old file for a rollback.

lock_behind_fence
replaced=${TARGET%/*}/.evener-replaced
if [ -f "$TARGET" ]; then
  [ ! -e "$replaced" ] || rm -f "$replaced"
  ln "$TARGET" "$replaced" 2>/dev/null || problem=$(LC_ALL=C cp -p "$TARGET" "$replaced" 2>&1) ||
    fail host_command_failed "$problem"
fi
# The digests that Drover has installed lately: what an uninstall may delete.
installed=$(tail -n 99 "$STATE/installed" 2>/dev/null)
printf '%s\n' "$installed" "$DIGEST" >"$STATE/installed"
# Where it put them, since the host's entry may name another path by then.
case $(contents_of "$STATE/targets") in *"$NEWLINE$TARGET") ;; *)
  targets=$(grep -svxF -e "$TARGET" "$STATE/targets" | tail -n 19)
  printf '%s\n' "$targets" "$TARGET" >"$STATE/targets"
  ;;
esac
problem=$(LC_ALL=C mv -f "$STAGED" "$TARGET" 2>&1) || fail host_command_failed "$problem"
