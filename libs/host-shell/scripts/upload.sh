# Writes SIZE bytes of standard input to STAGED. It takes no lock: the name is this epoch's own.

directory=${STAGED%/*}
[ -d "$directory" ] || problem=$(LC_ALL=C mkdir -p "$directory" 2>&1) || fail host_command_failed "$problem"
for stale in "$directory"/.evener-staged-*; do
  if [ -f "$stale" ] && [ "${stale##*-}" -lt "$EPOCH" ]; then rm -f "$stale"; fi
done

# A dropped connection looks like the end of the file, hence the count.
if ! problem=$({ LC_ALL=C cat >"$STAGED"; } 2>&1) || [ "$(wc -c <"$STAGED")" -ne "$SIZE" ]; then
  rm -f "$STAGED"
  fail host_command_failed "${problem:-the upload was cut short}"
fi
