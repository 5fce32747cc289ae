#!lua flags=allow-oom
-- Removes the commands whose ids follow the epoch.
if is_fenced(ARGV[COMMON + 1]) then
  return redis.error_reply(FENCED)
end
for i = COMMON + 2, #ARGV do
  local size = redis.call('HSTRLEN', INBOX, ARGV[i])
  if size > 0 then
    redis.call('HDEL', INBOX, ARGV[i])
    redis.call('HINCRBY', INBOX, 'bytes', -size)
  end
end
if redis.call('HLEN', INBOX) == 2 then
  redis.call('DEL', INBOX)
end
return 0
