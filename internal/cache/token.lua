-- token returns a tag's token, and gives it one if it has none.
local format, nonce, short_ttl = ARGV[1], ARGV[2], ARGV[3]

local stored_format, token = unpack(redis.call('HMGET', key, 'format', 'data'))
if token and stored_format == format then
  redis.call('PEXPIRE', key, short_ttl, 'GT')
  return token
end

-- It must never repeat, or it would revive the values that it once stood for. A counter
-- would after an eviction, and the nonce alone would if this script runs twice.
token = nonce .. ':' .. table.concat(redis.call('TIME'), '.')
redis.call('HSET', key, 'version', 1, 'format', format, 'data', token)
redis.call('PEXPIRE', key, short_ttl)
return token
