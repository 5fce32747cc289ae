#!lua flags=no-writes
-- Returns the ids revoked in the last so many seconds, by Redis's own clock.
return redis.call('ZRANGE', KEYS[1], redis.call('TIME')[1] - ARGV[1], '+inf', 'BYSCORE')
