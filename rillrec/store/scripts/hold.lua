#!lua flags=allow-oom
-- Takes or extends a named lease. 0: someone else has it. 1: taken over. 2: nobody else has held it since we did.
local leases, name, token, now = prefix .. 'leases', ARGV[1], ARGV[2], micros()
local holder, ends = string.match(call('HGET', leases, name) or '- 0', '(%S+) (%S+)')
if holder ~= token and tonumber(ends) > now then return 0 end
call('HSET', leases, name, token .. ' ' .. whole(now + ARGV[3]))
return holder == token and 2 or 1
