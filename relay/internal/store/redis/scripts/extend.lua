#!lua
-- Adds an entry at the head and tells the viewers, or returns 0 and leaves the
-- case to append. It runs for nearly every event, so it has no prelude.
local epoch, seq, entry, now, channel = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]

local meta = redis.call('HMGET', KEYS[1], 'epoch', 'head', 'bytes')
if meta[1] ~= epoch or meta[2] ~= entry:sub(1, 24)
  or not redis.call('XADD', KEYS[2], 'NOMKSTREAM', seq, 'entry', entry) then
  return 0
end
redis.call('HSET', KEYS[1], 'head', entry:sub(25, 48), 'seq', seq, 'updated', now,
  'bytes', string.format('%d', meta[3] + #entry))
redis.call('PUBLISH', channel, entry)
return 1
