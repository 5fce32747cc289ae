#!lua
-- Sets the owner and the epoch, if the session is still as the caller saw it.
local epoch, online, owner, was_epoch, was_seq = unpack(ARGV, COMMON + 1)

local s = load()
if s.epoch == was_epoch and s.seq == tonumber(was_seq) then
  s.owner, s.epoch, s.updated = owner, epoch, s.updated > 0 and s.updated or now
  redis.call('HSET', META, 'owner', owner, 'epoch', epoch, 'updated', digits(s.updated))
  heard_from_host(s, online)
  redis.call('PUBLISH', TO_VIEWERS, CHANGED)
  redis.call('PUBLISH', TO_HOST, CHANGED)
end
return describe(s)
