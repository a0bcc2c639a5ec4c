#!lua flags=allow-oom
-- An entry's id is the number of events sent up to its end, so lag is a subtraction.
local sent = call('HINCRBY', meta, 'sent', ARGV[1])
call('XADD', prefix .. 'input', whole(sent) .. '-0', 'arrival', ARGV[2], 'events', ARGV[3])
return sent
