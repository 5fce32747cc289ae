#!lua flags=allow-oom
-- Replaces a link, or with no record removes it, and describes the session. A
-- member of LINKS is an id and then a record, scored by its expiry.
local id, record, expires = unpack(ARGV, COMMON + 1)

redis.call('ZREMRANGEBYSCORE', LINKS, '-inf', digits(now))
for _, member in ipairs(redis.call('ZRANGE', LINKS, 0, -1)) do
  if member:sub(1, #id) == id then
    redis.call('ZREM', LINKS, member)
  end
end
if record ~= '' then
  redis.call('ZADD', LINKS, expires, id .. record)
end
redis.call('PEXPIREAT', LINKS, digits(last_link_expiry()))

local s = load()
if s.owner ~= '' then
  keep(s)
end
return describe(s)
