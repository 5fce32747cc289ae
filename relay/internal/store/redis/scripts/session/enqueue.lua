#!lua
-- Adds a command, or returns 0 if the inbox is full. The inbox is one hash, so
-- that its totals vanish with it: 'bytes', 'last', and each command under the
-- microsecond at which it came. Run twice, it adds a repeat for the host to drop.
local command, max_count, max_bytes, lapse = unpack(ARGV, COMMON + 1)

local totals = redis.call('HMGET', INBOX, 'bytes', 'last')
local bytes = (tonumber(totals[1]) or 0) + #command
if redis.call('HLEN', INBOX) - 2 >= tonumber(max_count) or bytes > tonumber(max_bytes) then
  return 0
end
local id = digits(math.max(micros, (tonumber(totals[2]) or 0) + 1))
redis.call('HSET', INBOX, id, command, 'bytes', digits(bytes), 'last', id)
redis.call('PEXPIRE', INBOX, lapse)
redis.call('PUBLISH', TO_HOST, COMMANDS)
return 1
