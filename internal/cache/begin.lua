-- begin returns the entry as {version, data}, or else a {ticket} to fill it with.
local format, nonce, short_ttl = ARGV[1], ARGV[2], ARGV[3]

local stored_format, data, ticket = unpack(redis.call('HMGET', key, 'format', 'data', 'ticket'))
if data and floor > 0 and stored_format == format then
  return {stored_version, data}
end

-- Share a ticket that stands. If each reader replaced it, overlapping
-- rebuilds would cancel one another for ever.
if ticket and ticket ~= '' then
  return {ticket}
end

-- A script that timed out can still run later. Without the time, that late
-- run would bring back the very ticket that a write has cancelled.
ticket = nonce .. ':' .. table.concat(redis.call('TIME'), '.')
redis.call('HSET', key, 'ticket', ticket)
redis.call('PEXPIRE', key, short_ttl, 'NX')
return {ticket}
