-- fill stores a loaded row and returns 1, or refuses it and returns 0.
local ticket, version, format, data, ttl, short_ttl = unpack(ARGV)

local ticket_stands = redis.call('HGET', key, 'ticket') == ticket
if ticket_stands and tonumber(version) >= floor then
  redis.call('HDEL', key, 'ticket')
  redis.call('HSET', key, 'version', version, 'format', format, 'data', data)
  redis.call('PEXPIRE', key, ttl)
  return 1
end

-- The reader returns this version all the same, perhaps before its writer has
-- invalidated. Raise the floor, or a later read could get an older one.
if tonumber(version) > floor then
  redis.call('HDEL', key, 'data')
  redis.call('HSET', key, 'version', version)
  redis.call('PEXPIRE', key, short_ttl)
end
return 0
