#!lua flags=no-writes
-- Returns an id, a wait in microseconds and a command, for each after an id.
local epoch, after, max_bytes = ARGV[COMMON + 1], tonumber(ARGV[COMMON + 2]), tonumber(ARGV[COMMON + 3])

if is_fenced(epoch) then
  return redis.error_reply(FENCED)
end
local last = tonumber(redis.call('HGET', INBOX, 'last'))
if not last or last == after then
  return {}
end
if last < after then
  -- A failover has taken the inbox, or the clock, back.
  after = 0
end

local ids = {}
for _, field in ipairs(redis.call('HKEYS', INBOX)) do
  if (tonumber(field) or 0) > after then
    ids[#ids + 1] = tonumber(field)
  end
end
table.sort(ids)
local reply, bytes = {}, 0
for _, id in ipairs(ids) do
  local command = redis.call('HGET', INBOX, digits(id))
  reply[#reply + 1] = { id, math.max(0, micros - id), command }
  bytes = bytes + #command
  if bytes >= max_bytes then
    break
  end
end
return reply
