#!lua flags=no-writes
-- Describes a session, and returns as much of its snapshot as is asked for.
local wanted = ARGV[COMMON + 1] -- '', 'state' or 'snapshot'

local s = load()
local reply = describe(s)
if wanted ~= '' and s.seq > 0 then
  reply[#reply + 1] = redis.call('HGET', META, 'state') or ''
  for _, field in pairs(wanted == 'snapshot' and pin_fields() or {}) do
    reply[#reply + 1] = redis.call('HGET', META, field)
  end
end
return reply
