#!lua flags=no-writes
-- Returns the entries of a span, in the order in which it was read.
local from, to, max_bytes, backward = unpack(ARGV, COMMON + 1)
max_bytes = tonumber(max_bytes)

local entries, bytes = {}, 0
if load().seq == 0 then
  return entries
end
local command, start, stop = 'XRANGE', from, '+'
if backward == '1' then
  local newest = redis.call('XRANGE', LOG, to, '+', 'COUNT', 1)[1]
  command, start, stop = 'XREVRANGE', newest and newest[1] or '+', from
end

-- Redis limits a read by count, so the count follows the sizes seen so far.
local count = 1
while true do
  local page = redis.call(command, LOG, start, stop, 'COUNT', count)
  for _, entry in ipairs(page) do
    entries[#entries + 1] = entry[2][2]
    bytes = bytes + #entry[2][2]
    if bytes >= max_bytes or (backward ~= '1' and last_seq(entry) >= tonumber(to)) then
      return entries
    end
  end
  if #page < count then
    return entries
  end
  start, count = '(' .. page[count][1], math.min(64, math.ceil((max_bytes - bytes) * #entries / bytes))
end
