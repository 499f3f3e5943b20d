# Runs the staged file only if it is, byte for byte, the release.

found=$(digest_of "$STAGED")
[ "$found" = "$DIGEST" ] || fail release_invalid "the staged file's SHA-256 is $found, not $DIGEST"
chmod 755 "$STAGED"
check=$(ask "$STAGED" launch-check --json)
report launch_check "$check"
# This shows whether the new build can read the host's configuration.
case $check in *hub_endpoint_schema*) BINARY=$STAGED && report endpoint "$(ask_endpoint)" ;; esac
