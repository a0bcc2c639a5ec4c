-- Put before every script. KEYS[1] is the namespace's meta hash; the other keys are named in keys.py.
local meta, call = KEYS[1], redis.call
local prefix = string.sub(meta, 1, -5)

local function field(name) return tonumber(call('HGET', meta, name)) or 0 end
local function whole(number) return string.format('%.0f', number) end

local function micros()
  local time = call('TIME')
  return time[1] * 1000000 + time[2]
end

-- A restart may have lost the newest writes and a flush all of them, so numbers and rows cached before either are void.
local function world()
  local dataset = call('HGET', meta, 'dataset')
  if not dataset then return '' end
  local info = call('INFO', 'server')
  local _, at = string.find(info, 'run_id:', 1, true)
  return string.sub(info, at + 1, at + 40) .. dataset
end

local function require_world(expected)
  if expected == '' or world() ~= expected then error({err = 'STALE Redis restarted or was emptied'}) end
end

local function require_task(task, token)
  local lease = call('HGET', prefix .. 'task-leases', task)
  if not lease or string.match(lease, '^%S+') ~= token then error({err = 'STALE the task went to another worker'}) end
end

-- Tells every process which of its cached rows to drop. One that falls off the end of this log drops them all.
local function announce(change)
  local log = prefix .. 'changes'
  local length, size = call('RPUSH', log, change), call('HINCRBY', meta, 'change_bytes', #change)
  while length > 1 and (length > 4096 or size > 4194304) do
    length, size = length - 1, call('HINCRBY', meta, 'change_bytes', -#call('LPOP', log))
  end
  call('HINCRBY', meta, 'revision', 1)
end

local function mark(marks, count)
  call('XADD', prefix .. 'marks', whole(call('HINCRBY', meta, 'marked', count)) .. '-0', 'marks', marks)
end
