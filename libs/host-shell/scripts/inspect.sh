# Reports on the host and its hub, and changes nothing. The LAST_ variables are from an earlier
# inspection. If the files and the hub's process are still those, the hub's file is not run again.

find_binary
# A deploy replaces the file that a symlink names, and leaves the link.
target=$(resolve "$BINARY")
config=$(config_file)
[ -r "$config" ] || config=/dev/null
files="$BINARY $target $SEARCH_PATH"
report_digest() {
  digest=$(digest_of "$2")
  files="$files $1=$digest"
  report "$1" "$digest"
}
report_digest config_digest "$config"
if [ -f "$target" ]; then report_digest digest "$target"; fi
if [ -f "${target%/*}/.evener-replaced" ]; then report_digest replaced_digest "${target%/*}/.evener-replaced"; fi
if [ -f "$OWN_UNIT" ] || [ -f "$OWN_AGENT" ]; then files="$files service"; fi
report files "$files"
report fence "$(current_fence)"

if [ "$files" = "$LAST_FILES" ] && [ "$(birth_of "$LAST_PID")" = "$LAST_BIRTH" ] &&
  record_names "$LAST_ROOT" "$LAST_BOOT_ID"; then
  report unchanged yes
  if [ -n "$LAST_SERVICE" ]; then report_services "$LAST_PID"; fi
  exit 0
fi

directory=$(existing_above "$target")
machine=$(uname -nm)
report os "${SYSTEM:=$(uname -s)}"
report node "${machine% *}"
report arch "${machine##* }"
report user "$(id -un 2>/dev/null)"
report uid "$(own_uid)"
report search_path "$SEARCH_PATH"
report state "$STATE"
report binary "$BINARY"
report target "$target"
report disk "$(df -Pk "$directory")"
if [ -d "$directory" ] && [ -w "$directory" ] && [ ! -d "$target" ]; then report writable yes; fi

# Names the authorized_keys by its directory, which outlasts a rewrite. Machines may share one.
keys=$(resolve "$HOME/.ssh/authorized_keys")
if [ -f "$keys" ] && place=$(cd "${keys%/*}" && pwd -P); then
  disk=$(df -P "$place")
  disk=${disk#*"$NEWLINE"}
  case ${disk%% *} in
    *:* | //*) holder=network ;;
    *) holder=${machine% *}.$(contents_of /etc/machine-id) ;;
  esac
  report keys_file "$holder:$(ls -di "$place")/${keys##*/}"
fi

check=
if [ -f "$target" ]; then
  check=$(ask "$BINARY" launch-check --json)
  report launch_check "$check"
  case $check in *'"protocol"'*) ;; *) report missing_interpreter "$(missing_interpreter "$target")" ;; esac
  if is_legacy "$check"; then HUB_IS_LEGACY=yes; fi
else
  ANY_BINARY=yes
fi

find_hub() {
  endpoint='' objection=''
  case $check in *'"protocol"'*) endpoint=$(ask_endpoint) ;; esac
  pid=$(pid_in "$endpoint")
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

if [ -n "$WITH_PREVIOUS" ]; then
  for kept in "${target%/*}/.evener-replaced" "${target%/*}/.evener-previous"; do
    if [ -f "$kept" ] && ! cmp -s "$kept" "$target"; then
      report previous_digest "$(digest_of "$kept")"
      report previous_check "$(ask "$kept" launch-check --json)"
      break
    fi
  done
fi
