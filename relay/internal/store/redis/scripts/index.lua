#!lua flags=allow-oom
-- Puts a session in its owner's list, which lasts as long as any session in it.
local id, updated, expires = ARGV[1], ARGV[2], ARGV[3]

redis.call('ZADD', KEYS[1], updated, id)
if redis.call('PEXPIRETIME', KEYS[1]) < tonumber(expires) then
  redis.call('PEXPIREAT', KEYS[1], expires)
end
return 0
