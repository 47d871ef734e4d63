-- invalidate leaves a tombstone: a floor with no data and no ticket.
local version, short_ttl, unchanged = ARGV[1], ARGV[2], ARGV[3] == '1'

if unchanged and stored_version == version and redis.call('HEXISTS', key, 'data') == 1 then
  return 0
end

-- Always, since a restore or a re-insert can send a version back. And first:
-- out of memory, Redis lets a script go on only if it has begun by freeing some.
redis.call('HDEL', key, 'data', 'ticket')

if tonumber(version) > floor then
  redis.call('HSET', key, 'version', version)
  redis.call('PEXPIRE', key, short_ttl)
else
  -- Never lengthen it: a floor that is too high keeps the row uncached.
  redis.call('PEXPIRE', key, short_ttl, 'LT')
end
return 1
