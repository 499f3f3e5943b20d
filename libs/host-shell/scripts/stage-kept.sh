# Stages the kept release whose digest is DIGEST.

for kept in "${STAGED%/*}/.evener-replaced" "${STAGED%/*}/.evener-previous"; do
  if [ -f "$kept" ] && [ "$(digest_of "$kept")" = "$DIGEST" ]; then
    problem=$(LC_ALL=C cp "$kept" "$STAGED" 2>&1) || fail host_command_failed "$problem"
    break
  fi
done
[ -f "$STAGED" ] || fail release_invalid "the previous release is no longer on the host"
