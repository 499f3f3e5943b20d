import type { StopScript } from './watchdog.ts';

// Finds the listener, every process whose HOME matches $1, and all their descendants. Each is
// frozen as it is found, so none can fork or slip from its parent before the kill.
const SWEEP = `
if [ -d /proc/self ]; then
  residents() { grep -lsz "^HOME=$1" /proc/[0-9]*/environ | tr -dc '0-9\\n'; }
  lineage() { grep -s '^PPid:' /proc/[0-9]*/status | tr -c '0-9\\n' ' '; }
else
  residents() { ps -AEww -o pid= -o command= | grep " HOME=$1" | awk '$2 != "grep" { print $1 }'; }
  lineage() { ps -A -o pid= -o ppid=; }
fi
children() {
  lineage | while read -r pid parent; do
    case "$frozen" in *" $parent "*) echo "$pid" ;; esac
  done
}
frozen=' ' previous= rounds=0
while [ "$frozen" != "$previous" ] && [ $((rounds += 1)) -le 100 ]; do
  previous=$frozen
  for pid in $server $(residents "$1") $(children); do
    case "$frozen" in *" $pid "*) ;; *) kill -s STOP "$pid" && frozen="$frozen$pid " ;; esac
  done
done
kill -s KILL $frozen
for pid in $frozen; do await_exit "$pid"; done
`;

/** Ends sshd, its sessions and whatever runs on the hosts whose homes are in `homesDir`. */
export function sweepHosts(homesDir: string): StopScript {
  return { code: SWEEP, args: [`${homesDir}/`.replace(/[.*[\\^$]/g, '\\$&')] };
}
