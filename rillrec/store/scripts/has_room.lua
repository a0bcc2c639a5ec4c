#!lua
-- Without flags, Redis refuses to start a script when it is out of memory or read-only.
return 1
