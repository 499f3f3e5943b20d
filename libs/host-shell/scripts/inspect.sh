# Reports on the host and its hub, and changes nothing.

find_binary
# A deploy replaces the file that a symlink names, and leaves the link.
target=$(resolve "$BINARY")
directory=$(existing_above "$target")
report os "$(uname -s)"
report arch "$(uname -m)"
report user "$(id -un 2>/dev/null)"
report node "$(uname -n)"
report uid "$(id -u)"
report search_path "$SEARCH_PATH"
report state "$STATE"
report binary "$BINARY"
report target "$target"
report free_kib "$(df -Pk "$directory" | sed -n '$s/.* \([0-9][0-9]*\)  *[0-9][0-9]*% .*/\1/p')"
if [ -d "$directory" ] && [ -w "$directory" ] && [ ! -d "$target" ]; then report writable yes; fi

# Names the authorized_keys by its directory, which outlasts a rewrite. Machines may share one.
keys=$(resolve "$HOME/.ssh/authorized_keys")
if [ -f "$keys" ] && place=$(cd "${keys%/*}" && pwd -P); then
  case $(df -P "$place" | sed -n '2s/ .*//p') in
    *:* | //*) holder=network ;;
    *) holder=$(uname -n).$(cat /etc/machine-id 2>/dev/null) ;;
  esac
  report keys_file "$holder:$(ls -di "$place")/${keys##*/}"
fi

check=
if [ -f "$target" ]; then
  report digest "$(digest_of "$target")"
  report missing_interpreter "$(missing_interpreter "$target")"
  check=$(ask "$BINARY" launch-check --json)
  report launch_check "$check"
  if is_legacy "$check"; then HUB_IS_LEGACY=yes; fi
else
  ANY_BINARY=yes
fi

find_hub() {
  endpoint='' objection=''
  case $check in *'"protocol"'*) endpoint=$(ask_endpoint) ;; esac
  pid=$(printf '%s' "$endpoint" | pid_in)
  # A hub that is stuck, or whose binary is broken or missing, still has to be stopped.
  [ -n "$pid" ] || pid=$(recorded_hub)
  if [ -n "$pid" ]; then
    birth=$(birth_of "$pid")
    objection=$(objection_to "$pid")
  fi
}
find_hub
# The hub may have died while it was looked at.
case $pid:$endpoint in
  :*'"unavailable"'*) find_hub ;;
  *) [ -z "$objection" ] || find_hub ;;
esac

# The lock is held, and by nothing here: machines share this home directory, as over NFS.
is_locked_elsewhere() {
  case $pid:$endpoint in
    :*'"lock_held_without_record"'* | :*'"unreachable"'* | :*'"identity_mismatch"'*) ;;
    *) return 1 ;;
  esac
  root=$(printf '%s' "$endpoint" | sed -n 's/.*"hub_state_root": *"\([^"]*\)".*/\1/p' | head -n 1)
  [ -f "$root/hub.lock" ] && ! is_open_on_this_machine "$root/hub.lock"
}
# Twice, since a hub of this machine may have just exited.
if is_locked_elsewhere && find_hub && is_locked_elsewhere; then report locked_elsewhere yes; fi
if [ -f "$target" ]; then report endpoint "$endpoint"; fi
if [ -n "$pid" ]; then
  report pid "$pid"
  report birth "$birth"
  report objection "$objection"
fi
report_services "$pid"

if [ -f "${target%/*}/.evener-replaced" ]; then
  report replaced_digest "$(digest_of "${target%/*}/.evener-replaced")"
fi
if [ -n "$WITH_PREVIOUS" ]; then
  for kept in "${target%/*}/.evener-replaced" "${target%/*}/.evener-previous"; do
    if [ -f "$kept" ] && ! cmp -s "$kept" "$target"; then
      report previous_digest "$(digest_of "$kept")"
      report previous_check "$(ask "$kept" launch-check --json)"
      break
    fi
  done
fi

config=$(config_file)
[ -r "$config" ] || config=/dev/null
report config_digest "$(digest_of "$config")"
