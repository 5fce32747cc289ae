#!lua flags=allow-oom
-- Sends the viewers the messages that follow the epoch.
if is_fenced(ARGV[COMMON + 1]) then
  return redis.error_reply(FENCED)
end
for i = COMMON + 2, #ARGV do
  redis.call('PUBLISH', TO_VIEWERS, ARGV[i])
end
return 0
