#!lua flags=no-writes
return world()
