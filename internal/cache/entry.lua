-- Shared by the scripts, each of which works on one entry.
local key = KEYS[1]

-- Someone else's value under our key would make every script fail.
local kind = redis.call('TYPE', key).ok
if kind ~= 'hash' and kind ~= 'none' then
  redis.call('DEL', key)
end

-- The floor is the highest version seen, or 0 if missing or malformed.
local stored_version = redis.call('HGET', key, 'version') or ''
local floor = tonumber(string.match(stored_version, '^%d+$') or 0)
if floor >= 2 ^ 53 then
  floor = 0
end

