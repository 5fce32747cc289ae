#!lua flags=allow-oom
-- Removes a key.
return redis.call('DEL', KEYS[1])
