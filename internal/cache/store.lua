-- Stores an entry, unless the key holds a newer one of the same era. Returns 1 if it did.
-- An entry starts with its version: 16 hexadecimal digits of era, and 16 of clock.
local key, entry, ttl = KEYS[1], ARGV[1], ARGV[2]

local held = redis.pcall('GETRANGE', key, 0, 31)
if type(held) == 'string' and held:sub(1, 16) == entry:sub(1, 16) then
  if (tonumber(held:sub(17, 32), 16) or 0) > tonumber(entry:sub(17, 32), 16) then
    return 0
  end
end

redis.call('SET', key, entry, 'PX', ttl)
return 1
