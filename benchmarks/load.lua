-- Sends an exact number of numbered requests, and prints "finished SECONDS" when the last is
-- answered. There is no response(): wrk would copy every body, and become the bottleneck.

local ffi = require("ffi")
ffi.cdef("typedef struct { long s, ns; } instant; int clock_gettime(int, instant *);")
local CLOCK_MONOTONIC, NEVER, HANDSHAKE_SECONDS = 1, 1e9, 0.006

local function now()
  local instant = ffi.new("instant")
  ffi.C.clock_gettime(CLOCK_MONOTONIC, instant)
  return tonumber(instant.s) + tonumber(instant.ns) / 1e9
end

local method, path, body, number, total, connections, stored, connected, start
local turns = 0

function init(args)
  method, path, body = args[1], args[2], io.open(args[3], "rb"):read("*a")
  number, total = tonumber(args[4]), tonumber(args[5])
  connections, stored = tonumber(args[6]), tonumber(args[7])
end

-- wrk asks for a delay in milliseconds when a connection opens, and after each response.
-- The first requests wait for the other connections, so that TLS handshakes are not timed.
function delay()
  turns = turns + 1
  connected = connected or now() + connections * HANDSHAKE_SECONDS
  if turns == total + connections then
    print("finished " .. now() - start)
    io.stdout:flush()
    wrk.thread:stop()
  end
  if turns > total then return NEVER end
  return start and 0 or math.max(0, connected - now()) * 1000
end

function request()
  local values = { NUMBER = number, KEY = number % stored, SHARD = number % 10 }
  -- wrk calls this once before any connection, to check it.
  if turns > 0 then
    number, start = number + 1, start or now()
  end
  local text = body ~= "" and body:gsub("@(%u+)@", values) or nil
  return wrk.format(method, (path:gsub("@(%u+)@", values)), nil, text)
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests":%d,"received":%.0f,"refused":%d,"broken":%d,"p99":%f}',
    summary.requests, summary.bytes, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout, latency:percentile(99) / 1e6))
end
