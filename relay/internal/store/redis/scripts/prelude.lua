-- This comes before every script in the session folder.
--
-- Redis does not roll a script back, so each checks first and writes last. The
-- client repeats a call whose reply was lost, so each is safe to run twice.

local META, LOG, INBOX, AUDIENCE, LINKS = unpack(KEYS)
local retention, TO_VIEWERS, TO_HOST = tonumber(ARGV[1]), ARGV[2], ARGV[3]
-- A script's own arguments follow these.
local COMMON = 3
-- The kinds of message, as in package store.
local CHANGED, DELETED, COMMANDS, AUDIENCE_CHANGED = 'c', 'x', 'i', 'a'
local FENCED = 'FENCED the session has another epoch'

local clock = redis.call('TIME')
local micros = clock[1] * 1000000 + clock[2]
local now = math.floor(micros / 1000)

-- Lua would write a large number with an exponent.
local function digits(n)
  return string.format('%.0f', n)
end

local function load()
  local f = redis.call('HMGET', META, 'owner', 'epoch', 'writer', 'head', 'seq', 'first', 'bytes', 'updated', 'seen', 'online')
  local s = {
    owner = f[1] or '', epoch = f[2] or '', writer = '', head = '', seq = 0, first = 0, bytes = 0,
    updated = tonumber(f[8]) or 0, seen = tonumber(f[9]) or 0, online = tonumber(f[10]) or 0, expires = 0,
  }
  -- Either key may vanish. The log counts only while both are there.
  if f[4] and redis.call('XLEN', LOG) > 0 then
    s.writer, s.head, s.seq, s.first, s.bytes = f[3], f[4], tonumber(f[5]), tonumber(f[6]), tonumber(f[7])
  end
  return s
end

local function describe(s)
  return { s.owner, s.epoch, s.writer, s.head, s.first, s.updated, math.max(0, s.online - now), s.expires }
end

local function last_link_expiry()
  return tonumber(redis.call('ZRANGE', LINKS, -1, -1, 'WITHSCORES')[2]) or 0
end

-- A session lasts for the retention time after its host, or as long as a link.
local function keep(s)
  s.expires = math.max(math.max(s.seen, s.online) + retention, last_link_expiry())
  redis.call('PEXPIREAT', META, digits(s.expires))
  redis.call('PEXPIREAT', LOG, digits(s.expires))
end

local function heard_from_host(s, online)
  s.seen, s.online = now, now + online
  redis.call('HSET', META, 'seen', digits(s.seen), 'online', digits(s.online))
  keep(s)
end

local function is_fenced(epoch)
  return redis.call('HGET', META, 'epoch') ~= epoch
end

-- Returns the fields of META that hold pins, by number.
local function pin_fields()
  local pins = {}
  for _, field in ipairs(redis.call('HKEYS', META)) do
    if field:sub(1, 4) == 'pin:' then
      pins[field:sub(5)] = field
    end
  end
  return pins
end

-- A log entry's id is its last event's number.
local function last_seq(entry)
  return tonumber(entry[1]:match('^%d+'))
end
