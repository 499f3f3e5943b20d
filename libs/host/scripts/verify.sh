# Runs the staged file only if it is, byte for byte, the release.

found=$(digest_of "$STAGED")
[ "$found" = "$DIGEST" ] || fail release_invalid "the staged file's SHA-256 is $found, not $DIGEST"
chmod 755 "$STAGED"
report launch_check "$(ask "$STAGED" launch-check --json)"
