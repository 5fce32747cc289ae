#!lua flags=allow-oom
-- Sends the viewers the messages that follow the epoch and their channel. It runs
-- for every draft, so it has no prelude.
local epoch, channel = ARGV[1], ARGV[2]

if redis.call('HGET', KEYS[1], 'epoch') ~= epoch then
  return redis.error_reply('FENCED the session has another epoch')
end
for i = 3, #ARGV do
  redis.call('PUBLISH', channel, ARGV[i])
end
return 0
