#!lua flags=allow-oom
-- Returns each feed and its attendance, and forgets the feeds of dead nodes.
local reply, fields = {}, redis.call('HGETALL', AUDIENCE)
for i = 1, #fields, 2 do
  local lapses, attendance = fields[i + 1]:match('^(%d+):(.*)')
  if tonumber(lapses) > now then
    reply[#reply + 1] = fields[i]
    reply[#reply + 1] = attendance
  else
    redis.call('HDEL', AUDIENCE, fields[i])
  end
end
return reply
