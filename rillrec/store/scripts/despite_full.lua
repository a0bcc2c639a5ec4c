#!lua flags=allow-oom
-- One small write that must succeed while Redis is out of memory.
return call(unpack(ARGV))
