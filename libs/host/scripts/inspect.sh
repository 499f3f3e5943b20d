# Reports on the host and its hub, and changes nothing.

find_binary
report os "$(uname -s)"
report arch "$(uname -m)"
report binary "$BINARY"

# A deploy replaces the file that a symlink names, and leaves the link.
target=$BINARY
hops=0
while [ -L "$target" ] && [ "$((hops += 1))" -le 40 ]; do
  link=$(readlink "$target")
  case $link in /*) target=$link ;; *) target=${target%/*}/$link ;; esac
done
report target "$target"

directory=${target%/*}
existing=$directory
while [ -n "$existing" ] && [ ! -e "$existing" ]; do existing=${existing%/*}; done
[ -d "$existing/" ] && [ -w "$existing/" ] && [ ! -d "$target" ] && report writable yes

if [ -f "$target" ]; then
  report launch_check "$(ask "$BINARY" launch-check --json)"
  endpoint=$(ask_endpoint)
  report endpoint "$endpoint"
  report digest "$(digest_of "$target")"
  pid=$(printf '%s' "$endpoint" | pid_in)
  [ -n "$pid" ] && report unit "$(unit_of "$pid")"
else
  report stray_hub "$(recorded_hub '')"
fi

if [ -n "$WITH_PREVIOUS" ]; then
  for kept in "$directory/.evener-replaced" "$directory/.evener-previous"; do
    if [ -f "$kept" ] && ! cmp -s "$kept" "$target"; then
      report previous_digest "$(digest_of "$kept")"
      report previous_check "$(ask "$kept" launch-check --json)"
      break
    fi
  done
fi

config=${CONFIG_PATH:-${XDG_CONFIG_HOME:-$HOME/.config}/evener/hub.toml}
[ -r "$config" ] || config=/dev/null
report config_digest "$(digest_of "$config")"
