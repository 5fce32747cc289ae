#!lua flags=allow-oom
-- Sets a record if it holds what the caller saw, and returns what it then holds.
-- It runs in a full Redis, so that a device or a user can still be removed.
local was, value, ttl = ARGV[1], ARGV[2], ARGV[3]

local held = redis.call('GET', KEYS[1]) or ''
if held ~= was then
  return held
elseif value == '' then
  redis.call('DEL', KEYS[1])
elseif ttl == '0' then
  redis.call('SET', KEYS[1], value)
else
  redis.call('SET', KEYS[1], value, 'PX', ttl)
end
return value
