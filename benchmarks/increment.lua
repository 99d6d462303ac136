-- Each thread has one connection, on which it reads an object, adds one to spec.replicas and puts
-- it back, until its share of the writes has succeeded. Then it prints "finished SECONDS".

local ffi = require("ffi")
ffi.cdef("typedef struct { long s, ns; } instant; int clock_gettime(int, instant *);")
local CLOCK_MONOTONIC, NEVER = 1, 1e9

local function now()
  local instant = ffi.new("instant")
  ffi.C.clock_gettime(CLOCK_MONOTONIC, instant)
  return tonumber(instant.s) + tonumber(instant.ns) / 1e9
end

-- print() writes the newline apart, and another thread's line could come between.
local function report(line)
  io.stdout:write(line .. "\n")
  io.stdout:flush()
end

local threads = 0
function setup(thread)
  thread:set("index", threads)
  threads = threads + 1
end

local path, is_shared, left, start, current

function init(args)
  path, is_shared = args[1]:gsub("@KEY@", index), not args[1]:find("@KEY@")
  local total, connections = tonumber(args[2]), tonumber(args[3])
  left, start = math.floor((total + connections - 1 - index) / connections), tonumber(args[4])
end

function delay()
  if left == 0 then return NEVER end
  return math.max(0, start - now()) * 1000
end

function request()
  if not current then return wrk.format("GET", path) end
  local body = current:gsub('"replicas":(%d+)', function(n) return '"replicas":' .. n + 1 end)
  return wrk.format("PUT", path, nil, body)
end

function response(status, headers, body)
  local was_put = current ~= nil
  if status ~= 200 and not (status == 409 and is_shared) then
    report("failed " .. status)
  end
  current = status == 200 and not (was_put and is_shared) and body or nil
  if was_put and status == 200 then
    left = left - 1
    if left == 0 then
      report("finished " .. now() - start)
    end
  end
end

function done(summary, latency)
  print(string.format('{"p99":%f}', latency:percentile(99) / 1e6))
end
