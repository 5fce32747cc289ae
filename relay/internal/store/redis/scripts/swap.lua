#!lua
-- Sets a key if it holds what the caller saw, and returns what it then holds.
local was, value = ARGV[1], ARGV[2]

local held = redis.call('GET', KEYS[1]) or ''
if held ~= was then
  return held
end
redis.call('SET', KEYS[1], value, 'KEEPTTL')
return value
