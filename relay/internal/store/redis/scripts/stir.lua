#!lua flags=allow-oom
-- Changes nothing in a sorted set, but gives replicas a write to confirm.
redis.call('ZADD', KEYS[1], 0, '')
return redis.call('ZREM', KEYS[1], '')
