-- Joins the line for a read/write lock, or keeps a place in it, and returns 1
-- if the caller now holds the lock. Running it twice changes nothing more.
--
-- The line is a hash of owner -> "place mode deadline". Each owner expires
-- alone, so a dead reader is not kept alive by the living ones.
local key, owner, mode, lease, may_join = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4] == '1'

-- A first try that follows a try at a mutex counts only if that one has succeeded.
if KEYS[2] and redis.call('GET', KEYS[2]) ~= ARGV[5] then
  return nil
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local mine, last, first_rival = nil, 0, math.huge
local line = redis.call('HGETALL', key)
for i = 1, #line, 2 do
  local place, their_mode, deadline = string.match(line[i + 1], '^(%d+) (%a+) (%d+)$')
  place = tonumber(place)
  if not place or tonumber(deadline) <= now then
    redis.call('HDEL', key, line[i])
  elseif line[i] == owner then
    mine = place
  else
    last = math.max(last, place)
    if mode == 'write' or their_mode == 'write' then
      first_rival = math.min(first_rival, place)
    end
  end
end

-- A renewal that arrives after the release must not take the lock again.
if not mine and not may_join then
  return 0
end

mine = mine or last + 1
redis.call('HSET', key, owner, string.format('%d %s %d', mine, mode, now + lease))
if redis.call('PTTL', key) < lease then
  redis.call('PEXPIRE', key, lease)
end
return mine < first_rival and 1 or 0
