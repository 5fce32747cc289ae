#!lua flags=no-writes
-- Returns the session's owner, and the size of its log, state, pins and inbox.
local s = load()
local bytes = s.bytes + redis.call('HSTRLEN', META, 'state') + (tonumber(redis.call('HGET', INBOX, 'bytes')) or 0)
for _, field in pairs(pin_fields()) do
  bytes = bytes + redis.call('HSTRLEN', META, field)
end
return { s.owner, bytes }
