#!lua flags=allow-oom
-- Renews the host's presence and the session's retention.
local epoch, online = ARGV[COMMON + 1], tonumber(ARGV[COMMON + 2])

local s = load()
if s.epoch ~= epoch then
  return redis.error_reply(FENCED)
end
local before = math.max(0, s.online - now)
heard_from_host(s, online)
if before > online or (before == 0 and online > 0) then
  redis.call('PUBLISH', TO_VIEWERS, CHANGED)
  redis.call('PUBLISH', TO_HOST, CHANGED)
end
return describe(s)
