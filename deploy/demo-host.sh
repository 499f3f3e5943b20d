#!/bin/sh
# An sshd for this account alone. Its host key stays in the home directory, which is a volume.
set -eu
umask 077
mkdir -p ~/.ssh
[ -s ~/.ssh/host_key ] || ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/host_key
exec /usr/sbin/sshd -D -e -f /dev/null -p 2222 -h ~/.ssh/host_key \
  -o PidFile=none -o AuthenticationMethods=publickey
