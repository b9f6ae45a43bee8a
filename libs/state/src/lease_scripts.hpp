#pragma once

#include <string_view>

/// KEYS: the lease, the role's highest epoch, the grace marker, the members (also the channel on
/// which changes are announced). ARGV starts with the caller's id and its field among the members.
namespace relight::state::lease_scripts {

/// Renews, takes or watches the lease, and renews the caller's membership. Returns the holder's id,
/// epoch and address, the milliseconds until the lease may be taken, and every member's record.
inline constexpr std::string_view step = R"lua(
local id, place, address, record = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local life, held, seen = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local first, reconnected = ARGV[8] == '1', ARGV[9] == '1'
local lease = redis.call('HMGET', KEYS[1], 'id', 'epoch', 'address', 'place')
local highest = tonumber(redis.call('GET', KEYS[2]) or 0)
local changed = false

-- The lease may be missing only because Redis was away, so the leader gets time to renew it.
if not lease[1] and held == 0 and seen > 0 and (reconnected or highest == 0) then
  redis.call('SET', KEYS[3], 1, 'PX', math.ceil(life / 2))
end
local free = not lease[1] and (held > 0 or redis.call('EXISTS', KEYS[3]) == 0)
local known = math.max(highest, seen, held)
local leading = lease[1] == id or free or (first and lease[4] == place)
if leading then
  if held < known or held == seen then known = known + 1 end
  changed = lease[1] ~= id or known ~= held
  lease = {id, known, address}
  redis.call('HSET', KEYS[1], 'id', id, 'epoch', known, 'address', address, 'place', place)
  redis.call('PEXPIRE', KEYS[1], life)
  redis.call('DEL', KEYS[3])
end
if known > highest then
  redis.call('SET', KEYS[2], known)
  changed = true
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
record = record .. (leading and '\n1' or '\n0')
changed = changed or string.match(redis.call('HGET', KEYS[4], place) or '', ' (.*)') ~= record
redis.call('HSET', KEYS[4], place, string.format('%.0f ', now + life) .. record)
redis.call('PEXPIRE', KEYS[4], 5 * life)
local members, all = {}, redis.call('HGETALL', KEYS[4])
for i = 1, #all, 2 do
  local expiry, member = string.match(all[i + 1], '^(%d+) (.*)')
  if tonumber(expiry or 0) > now then
    members[#members + 1] = member
  else
    redis.call('HDEL', KEYS[4], all[i])
  end
end

if changed then redis.call('PUBLISH', KEYS[4], '') end
local wait = redis.call('PTTL', lease[1] and KEYS[1] or KEYS[3])
return {lease[1] or '', tonumber(lease[2] or 0), lease[3] or '', wait, members}
)lua";

inline constexpr std::string_view release = R"lua(
if redis.call('HGET', KEYS[1], 'id') == ARGV[1] then redis.call('DEL', KEYS[1]) end
redis.call('HDEL', KEYS[4], ARGV[2])
redis.call('PUBLISH', KEYS[4], '')
)lua";

}  // namespace relight::state::lease_scripts
