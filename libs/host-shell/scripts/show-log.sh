if [ -z "$FOLLOW" ]; then
  read_log "$COUNT"
  echo "$MARK"
  exit
fi
read_log "$COUNT" follow &
# Standard input ends when the reader has gone, which nothing else would tell a quiet follower.
cat >/dev/null
end_script $$
