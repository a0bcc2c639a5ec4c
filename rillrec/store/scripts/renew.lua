#!lua flags=allow-oom
require_task(ARGV[1], ARGV[2])
return call('HSET', prefix .. 'task-leases', ARGV[1], ARGV[2] .. ' ' .. whole(micros() + ARGV[3]))
