-- append adds an entry and returns its id. If Redis refuses, as when it is full,
-- it deletes the journal instead, which tells every instance to drop every copy.
local journal, nonce, marks, max_entries, ttl = KEYS[1], unpack(ARGV)

local id = redis.pcall('XADD', journal, 'MAXLEN', '~', max_entries, '*', 'nonce', nonce, 'marks', marks)
if type(id) ~= 'string' then
  redis.call('DEL', journal)
  return ''
end
redis.call('PEXPIRE', journal, ttl)
return id
