#!lua flags=no-writes
-- A user's number and, unless they are long, the two logs that a request reads next.
local number = call('HGET', prefix .. 'numbers:user', ARGV[1])
if not number then return {false} end
local records, notes = prefix .. 'user:' .. number, prefix .. 'user-notes:' .. number
if call('STRLEN', records) + call('STRLEN', notes) > 65536 then return {number} end
return {number, call('GET', records) or '', call('GET', notes) or ''}
