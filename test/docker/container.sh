#!/bin/sh
# Runs in new namespaces: mounts an image's layers and the volumes, then becomes the command.
# Usage: container.sh DIR LAYERS PID_FILE [SOURCE:TARGET:MODE:KIND ...] -- COMMAND...
set -eu
# /proc is still the machine's, so this is the pid by which the tests know the container.
read -r pid _ </proc/self/stat
dir=$1 layers=$2 root=$1/root
exec 3>"$3"
shift 3

mkdir -p "$dir/upper" "$dir/work" "$root"
mount -t overlay -o "lowerdir=$layers,upperdir=$dir/upper,workdir=$dir/work,index=off" overlay "$root"
mkdir -p "$root/proc" "$root/dev"
mount -t proc proc "$root/proc"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
for device in null zero random urandom tty; do cp -a "/dev/$device" "$root/dev/"; done
mkdir -m 1777 "$root/dev/shm"
ln -s /proc/self/fd "$root/dev/fd"
ln -s fd/0 "$root/dev/stdin"
ln -s fd/1 "$root/dev/stdout"
ln -s fd/2 "$root/dev/stderr"

while [ "$1" != -- ]; do
  IFS=: read -r source target mode kind <<EOF
$1
EOF
  if [ "$kind" = volume ]; then
    mkdir -p "$source"
    # As in Docker, an empty volume takes the content and owner of what it covers.
    if [ -d "$root$target" ] && [ -z "$(ls -A "$source")" ]; then cp -a "$root$target/." "$source"; fi
  fi
  if [ -d "$source" ]; then mkdir -p "$root$target"; else touch "$root$target"; fi
  mount --bind -o "$mode" "$source" "$root$target"
  shift
done
shift

hostname "${dir##*/}"
# shellcheck disable=SC2016
exec chroot "$root" sh -c 'echo "$0" >&3; exec "$@" 3>&-' "$pid" "$@"
