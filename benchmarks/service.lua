-- wrk's script for service_load.py. Arguments: user_count, venue_count and the first pair_index.

local user_count, venue_count, pair_index

function init(arguments)
  user_count, venue_count = tonumber(arguments[1]), tonumber(arguments[2])
  pair_index = tonumber(arguments[3])
end

-- No pair repeats before all have been requested: each pass over the users shifts their venues.
function request()
  pair_index = pair_index + 1
  local user = pair_index * 7919 % user_count
  local venue = (user * 104729 + math.floor(pair_index / user_count)) % venue_count
  return "GET /v1/suggestions/topics?user=u" .. user .. "&venue=v" .. venue
    .. " HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
end

function done(summary)
  local errors = summary.errors
  io.write(string.format(
    '{"request_count": %d, "seconds": %f, "error_count": %d}\n',
    summary.requests, summary.duration / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
