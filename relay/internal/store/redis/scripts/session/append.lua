#!lua
-- Stores one entry at the head, trims the log, and tells the viewers. Pairs of
-- a number and an event to pin follow the named arguments.
local NAMED = COMMON + 10
local epoch, online, writer, prev_seq, seq, entry, has_base, max_bytes, state, kept = unpack(ARGV, COMMON + 1, NAMED)
-- An entry starts with the cursor before it and the cursor after it.
local prev, head = entry:sub(1, 24), entry:sub(25, 48)
prev_seq = tonumber(prev_seq)

local s = load()
if s.epoch ~= epoch then
  return redis.error_reply(FENCED)
end
local starts = (s.seq == 0 and prev_seq == 0) or (has_base == '1' and s.seq < prev_seq)
if not starts and s.head ~= prev then
  return describe(s)
end

if starts then
  redis.call('UNLINK', LOG)
  redis.call('HDEL', META, 'state')
  s.first, s.bytes = prev_seq + 1, 0
end
redis.call('XADD', LOG, seq .. '-0', 'entry', entry)
s.writer, s.head, s.seq, s.bytes, s.updated = writer, head, tonumber(seq), s.bytes + #entry, now
while s.bytes > tonumber(max_bytes) do
  local oldest = redis.call('XRANGE', LOG, '-', '+', 'COUNT', 1)[1]
  if last_seq(oldest) == s.seq then
    break
  end
  s.first, s.bytes = last_seq(oldest) + 1, s.bytes - #oldest[2][2]
  redis.call('XTRIM', LOG, 'MINID', digits(s.first))
end

if starts or state ~= '' then
  local pins = pin_fields()
  for number in (starts and '' or kept):gmatch('%d+') do
    pins[number] = nil
  end
  for _, field in pairs(pins) do
    redis.call('HDEL', META, field)
  end
end
if state ~= '' then
  redis.call('HSET', META, 'state', state)
end
if #ARGV > NAMED then
  -- The room is limits.Pins and limits.PinnedBytes.
  local count, room = 2000, 32 * 1024 * 1024
  for _, field in pairs(pin_fields()) do
    count, room = count - 1, room - redis.call('HSTRLEN', META, field)
  end
  for i = NAMED + 1, #ARGV, 2 do
    if count > 0 and #ARGV[i + 1] <= room then
      count, room = count - 1, room - #ARGV[i + 1]
      redis.call('HSET', META, 'pin:' .. ARGV[i], ARGV[i + 1])
    end
  end
end

redis.call('HSET', META, 'writer', writer, 'head', head, 'seq', seq,
  'first', digits(s.first), 'bytes', digits(s.bytes), 'updated', digits(now))
heard_from_host(s, online)
redis.call('PUBLISH', TO_VIEWERS, entry)
return describe(s)
