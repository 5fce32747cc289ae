#!lua flags=allow-oom
-- Returns the data's format, and sets it in an empty Redis. It fails where the
-- relay could not work: on a replica, before Redis 7, or without its channels.
local format, channel = ARGV[1], ARGV[2]

if not redis.acl_check_cmd('PUBLISH', channel, '') then
  return redis.error_reply('NOPERM this user may not publish to ' .. channel)
end
return redis.call('SET', KEYS[1], format, 'NX', 'GET') or format
