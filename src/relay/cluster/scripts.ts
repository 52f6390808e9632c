// The Redis keys of a relay cluster, and the Lua scripts that are a node's only way to read or change them. Each script
// is atomic, so Redis alone decides which nodes are members, which link holds a desktop, and in what order the nodes
// learn of each change.
//
// Key                       Type        Holds
// bridge:format             string      FORMAT
// bridge:<kind>             hash        The records of store/relay_records.ts, in JSON
// bridge:audit              list        Rows in JSON, newest first
// bridge:imports            set         The stores that have been migrated
// bridge:rate:<name>:<key>  hash        `count` and `endsAt`. It expires
// bridge:rates:<name>       sorted set  The keys of that name, by their last use. It expires
// bridge:serial             string      The number of the last broadcast
// bridge:nodes              sorted set  Each node, by when its lease ends
// bridge:links              hash        By desktop id, or "/<label>": "<link id> <its last broadcast>"
// bridge:links:<node>       set         The desktop ids that the node has claimed
import type { Kind } from "../server/records.ts";

/** The version of the keys, and of what nodes say to each other. A node does not join a cluster with a higher one. */
export const FORMAT = 1;

/**
 * A change that is published to every node. Broadcasts are numbered, and all nodes get them in the same order. A type
 * that is not known comes from a newer node.
 */
export type Broadcast =
  /** A node's heartbeat. `watchers` is the number of its events sockets. It has an `address` if it has a domain. */
  | { type: "beat"; node: string; watchers: number; address?: { host: string; port: number } | undefined }
  | { type: "gone"; node: string }
  /**
   * Sent when a link claims a desktop, and again whenever the link's asks change. A computer that has joined has a type
   * of its own, so that a node of an older release does not take it for a desktop.
   */
  | {
    type: "link" | "computer";
    node: string;
    id: string;
    desktopId: string;
    connectedAt: number;
    askKeys: readonly string[];
  }
  | { type: "unlink"; id: string; desktopId: string }
  | { type: "deleted"; kind: Kind; id: string };

/** Channels are shared by all of a server's databases, so they have the database's number in their names. */
export function channelOf(db: number, name: string): string {
  return `bridge:${db}:${name}`;
}

/** Nodes of every release must agree on this name. */
export const BROADCAST_CHANNEL = "bulletins";

const MEMBERS = `
  local function retire(node)
    if redis.call("ZREM", "bridge:nodes", node) == 0 then return end
    for _, desktop in ipairs(redis.call("SMEMBERS", "bridge:links:" .. node)) do
      local link = redis.call("HGET", "bridge:links", desktop)
      if link and link:sub(1, #node) == node then redis.call("HDEL", "bridge:links", desktop) end
    end
    redis.call("UNLINK", "bridge:links:" .. node)
    publish('{"type":"gone","node":"' .. node .. '"}')
  end

  -- A process that dies loses its subscription at once. The lease is for a machine that dies.
  local function renew(own, leaseMs)
    local time = redis.call("TIME")
    local now = time[1] * 1000 + math.floor(time[2] / 1000)
    redis.call("ZADD", "bridge:nodes", now + leaseMs, own)
    local nodes = redis.call("ZRANGE", "bridge:nodes", 0, -1, "WITHSCORES")
    for at = 1, #nodes, 2 do
      local node, leaseEnd = nodes[at], tonumber(nodes[at + 1])
      if leaseEnd < now or redis.call("PUBSUB", "NUMSUB", channels .. node)[2] == 0 then retire(node) end
    end
  end`;

const MEMBER_ONLY = `
  if not redis.call("ZSCORE", "bridge:nodes", node) then return refuse("This node was taken for dead") end`;

const SAME_FORMAT = `
  local format = tonumber(redis.call("GET", "bridge:format"))
  if format and format > ${FORMAT} then
    return refuse("Its records have format " .. format .. ", from a newer bridge; this one reads ${FORMAT}. Upgrade.")
  end
  redis.call("SET", "bridge:format", ${FORMAT})`;

/**
 * Counts a request against a rate limit. `now` comes from the node's clock, like every other time that a phone sees,
 * and not from Redis's. The key expires only to free its memory.
 */
const TAKE = `
  local function take(key, now, count, windowMs, maxAhead)
    key = "bridge:rate:" .. key
    local endsAt = tonumber(redis.call("HGET", key, "endsAt"))
    if not endsAt or endsAt <= tonumber(now) then
      endsAt = now + windowMs
      redis.call("HSET", key, "endsAt", endsAt, "count", 0)
      redis.call("PEXPIRE", key, windowMs)
    end
    local left = count - redis.call("HINCRBY", key, "count", 1)
    -- Fewer near the limit, so that little of it is stranded on other nodes.
    local ahead = math.max(0, math.min(maxAhead, math.floor(left / 32)))
    if ahead > 0 then redis.call("HINCRBY", key, "count", ahead) end
    return left < 0 and endsAt - now or 0, ahead, endsAt
  end`;

/** Each is a Lua function without its `function` and `end`. */
const SCRIPTS = {
  join: `(node, leaseMs, previousNode) ${SAME_FORMAT} ${MEMBERS}
    retire(previousNode)
    renew(node, leaseMs)
    return {format or 0, redis.call("HVALS", "bridge:links")}`,
  beat: `(node, leaseMs, broadcast) ${MEMBER_ONLY} ${MEMBERS}
    renew(node, leaseMs)
    publish(broadcast)`,
  claim: `(node, desktop, id, broadcast, onlyIfFree) ${MEMBER_ONLY}
    if onlyIfFree == "true" and redis.call("HEXISTS", "bridge:links", desktop) == 1 then return end
    redis.call("HSET", "bridge:links", desktop, id .. " " .. broadcast)
    redis.call("SADD", "bridge:links:" .. node, desktop)
    publish(broadcast)`,
  report: `(node, desktop, id, broadcast, hasEnded)
    local link = redis.call("HGET", "bridge:links", desktop)
    if not link or link:sub(1, #id + 1) ~= id .. " " then return end
    if hasEnded == "true" then
      redis.call("HDEL", "bridge:links", desktop)
      redis.call("SREM", "bridge:links:" .. node, desktop)
    else
      redis.call("HSET", "bridge:links", desktop, id .. " " .. broadcast)
    end
    publish(broadcast)`,

  get: `(kind, id) return redis.call("HGET", "bridge:" .. kind, id)`,
  scan: `(kind, cursor) return redis.call("HSCAN", "bridge:" .. kind, cursor, "COUNT", 1000)`,
  count: `(kind) return redis.call("HLEN", "bridge:" .. kind)`,
  swap: `(kind, id, old, new, broadcast)
    if (redis.call("HGET", "bridge:" .. kind, id) or "") ~= old then return 0 end
    if new ~= "" then
      redis.call("HSET", "bridge:" .. kind, id, new)
    else
      redis.call("HDEL", "bridge:" .. kind, id)
      publish(broadcast)
    end
    return 1`,
  // These keys are the addresses of unauthenticated peers, who could fill Redis with them and take the relay down. So
  // at most `maxKeys` are kept, and the least recently used key makes room.
  take: `(name, key, now, count, windowMs, maxKeys) ${TAKE}
    local keys = "bridge:rates:" .. name
    if not redis.call("ZSCORE", keys, key) and redis.call("ZCARD", keys) >= tonumber(maxKeys) then
      redis.call("DEL", "bridge:rate:" .. name .. ":" .. redis.call("ZPOPMIN", keys)[1])
    end
    redis.call("ZADD", keys, now, key)
    redis.call("PEXPIRE", keys, windowMs)
    return (take(name .. ":" .. key, now, count, windowMs, 0))`,
  takeForPhone: `(tokenHash, now, count, windowMs) ${TAKE}
    local phone = redis.call("HGET", "bridge:phone", tokenHash)
    if not phone then return {false} end
    return {phone, take("requests:" .. tokenHash, now, count, windowMs, 7)}`,

  addAudit: `(keep, ...)
    redis.call("LPUSH", "bridge:audit", ...)
    redis.call("LTRIM", "bridge:audit", 0, keep - 1)`,
  recentAudit: `(limit) return redis.call("LRANGE", "bridge:audit", 0, limit - 1)`,
  pruneAudit: `(since, keep)
    redis.call("LTRIM", "bridge:audit", 0, keep - 1)
    while true do
      local oldest = redis.call("LINDEX", "bridge:audit", -1)
      if not oldest or tonumber(oldest:match('"time":(%d+)') or 0) >= tonumber(since) then return end
      redis.call("RPOP", "bridge:audit")
    end`,

  import: `(store, json)
    local records, copied = cjson.decode(json), {}
    if redis.call("SADD", "bridge:imports", store) == 0 then return end
    for _, record in ipairs(records) do
      local kind, id, value = unpack(record)
      local isNew = kind == "audit" and redis.call("RPUSH", "bridge:audit", value) > 0
        or redis.call("HSETNX", "bridge:" .. kind, id, value) == 1
      copied[#copied + 1] = isNew and 1 or 0
    end
    return copied`,
};

/** What each script returns, if anything. */
export interface Results extends Record<Script, unknown> {
  join: [format: number, links: string[]];
  get: string | null;
  scan: [cursor: string, idsAndRecords: string[]];
  count: number;
  swap: 0 | 1;
  take: number;
  takeForPhone: [phone: null] | [phone: string, waitMs: number, ahead: number, endsAt: number];
  recentAudit: string[];
  import: (0 | 1)[] | null;
}
export type Script = keyof typeof SCRIPTS;

/** Each script's name and full source. A script replies with the number of the last broadcast, and then its result. */
export function luaScripts(db: number): [Script, string][] {
  const whole = (source: string) => `
    local channels = "${channelOf(db, "")}"
    local function publish(json)
      local serial = redis.call("INCR", "bridge:serial")
      redis.call("PUBLISH", channels .. "${BROADCAST_CHANNEL}", string.format("%d ", serial) .. json)
    end
    local refusal
    local function refuse(message) refusal = redis.error_reply("ERR " .. message) end
    local result = (function${source} end)(unpack(ARGV))
    return refusal or {tonumber(redis.call("GET", "bridge:serial") or 0), result or false}`;
  return Object.entries(SCRIPTS).map(([name, source]) => [name as Script, whole(source)]);
}
