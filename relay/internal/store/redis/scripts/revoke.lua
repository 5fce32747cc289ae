#!lua flags=allow-oom
-- Remembers a revoked id, scored by the second, and forgets the oldest.
local id, remember = ARGV[1], ARGV[2]

local now = redis.call('TIME')[1]
redis.call('ZADD', KEYS[1], now, id)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - remember - 1)
redis.call('EXPIRE', KEYS[1], remember)
return 0
