#!lua flags=allow-oom
-- Records a feed's attendance as 'UNTIL:ATTENDANCE', and describes the session.
-- An empty attendance is a feed that has gone.
local feed, attendance, ttl = unpack(ARGV, COMMON + 1)

local before = (redis.call('HGET', AUDIENCE, feed) or ':'):match(':(.*)')
if attendance == '' then
  redis.call('HDEL', AUDIENCE, feed)
else
  redis.call('HSET', AUDIENCE, feed, digits(now + ttl) .. ':' .. attendance)
  if redis.call('PTTL', AUDIENCE) < tonumber(ttl) then
    redis.call('PEXPIRE', AUDIENCE, ttl)
  end
end
if attendance ~= before then
  redis.call('PUBLISH', TO_HOST, AUDIENCE_CHANGED)
end
return describe(load())
