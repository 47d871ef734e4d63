"use strict";

// Each term is a pattern, its meaning, and perhaps another meaning under guarded. Of two that begin at one place, the earlier wins.
const terms = [
  ["primary", "The Postgres server that takes every write. What it holds is the truth."],
  ["replica", "A second Postgres server that copies the primary, a little late. It takes reads off the primary."],
  ["replay(?:ing)?", "The replica's work of applying the primary's changes. While that is paused, the replica falls behind."],
  ["lag(?:s|ging)?", "How far the replica is behind the primary: usually milliseconds, and under load seconds or more."],
  ["instances?", "One running copy of the service. Here there are two, A and B, on one database."],
  ["miss(?:es)?", "A read that finds nothing usable in the cache, and so must load the row from the database."],
  ["hits?", "A read that the cache answers."],
  ["commit(?:s|ted)?", "The moment at which a write becomes permanent on the primary, and visible to others."],
  ["acknowledge[sd]?", "The writer tells its client that the write is done. From then on, that client expects to read it."],
  ["stale", "Older than what the primary holds."],
  ["warm", "The product is in the cache already."],
  ["TTL", "Time to live. Redis drops an entry after this long: 10 minutes here. It is the last resort for a wrong one."],
  ["evict(?:s|ed|ion)?", "When Redis runs short of memory, it drops keys before their TTL, and tells nobody."],
  ["invalidat(?:es?|ions?)", "To tell the cache that an entry is out of date, most simply by deleting it."],
  ["versions?|v\\d", "A number in the row that rises with each change, so that any two copies can be put in order."],
  ["tombstones?", "An entry with a version and no data. It reads as a miss, and keeps older versions out for 10 s."],
  ["leases?", "A random token that a miss leaves under the key. The reader may store only while it is still there.",
    "How long after a poll an instance may answer without polling again: 100 ms. It is not the token of the pattern called lease."],
  ["log", "A table on the primary. A trigger adds a row to it for each change, inside the writer's own transaction."],
  ["trigger", "Code that Postgres runs with each change to a table, whichever program made the change."],
  ["poll(?:s|ed)?", "To ask again and again.", "One query that asks the primary what is new in the log. Each instance polls three times a lease."],
  ["Sync", "The call that a writer makes after its commit. It returns once no instance can miss the change."],
  ["members?", "An instance that may hold a lease. Each has a row on the primary, so a Sync knows whom to wait for."],
  ["clock", "A number that rises with every commit on the primary. An entry carries the clock from before its load."],
  ["entry", "What the cache holds under one key.", "A cached value, with what it depends on and the clock from before its load."],
  ["outdated", "The log has a change that is newer than the entry, so no instance will serve it."],
  ["snapshot", "A copy of its data that Redis saves to disk now and then, and loads when it starts again."],
  ["markers?", "A key that says for 2 s: this row has just changed, so read it from the primary."],
  ["mutex", "A lock in Redis that one reader holds while it loads, so that the others wait for its result."],
  ["read/write lock|read lock|write lock", "A lock that many readers can share, or one writer can hold. It keeps a write and a load apart."],
  ["double check", "To look in the cache again after waiting for a lock, since its holder has probably filled it."],
  ["stampede", "Many readers miss one key at once, and each asks the database for the same row."],
  ["WAL", "Postgres's write-ahead log: its own record of each commit, in order. Nothing commits without being in it."],
  ["relay", "A background job that reads the primary's WAL and tells the cache of each change, as Debezium or Canal would."],
  ["CDC|change data capture", "Change data capture: learning of changes from the database's WAL, rather than from the code that made them."],
  ["events?", "The message that the relay gets for one change of one row."],
  ["T|second delete", "Double-delete removes the key at once, and again after a delay called T."],
  ["held", "The lab has stopped it here. In production a garbage collection or a slow network does that."],
  ["blocked", "It cannot go on until another actor does."],
  ["round trips?", "One request to a server, and the wait for its reply."],
];

// A hyphen makes a word part of a name, such as lease-marker.
const anyTerm = new RegExp(`(?<![\\w'-])(?:${terms.map(([pattern]) => `(${pattern})`).join("|")})(?![\\w-])`, "gi");

// explained returns text as nodes, in which each term's first mention is a button that gives its meaning.
function explained(text, strategy) {
  const nodes = [];
  const seen = new Set();
  let from = 0;
  for (const match of text.matchAll(anyTerm)) {
    const found = terms[match.slice(1).findIndex(Boolean)];
    if (seen.has(found)) continue;
    seen.add(found);
    nodes.push(text.slice(from, match.index), term(match[0], (strategy === "guarded" && found[2]) || found[1]));
    from = match.index + match[0].length;
  }
  return [...nodes, text.slice(from)];
}

const term = (word, meaning) => button("term", (event) => define(event.target, meaning), word);

function define(word, meaning) {
  const note = byId("definition");
  note.showPopover();
  note.replaceChildren(el("b", "", word.textContent), meaning);
  const { left, bottom, top } = word.getBoundingClientRect();
  const fitsBelow = bottom + note.offsetHeight + 12 < innerHeight;
  note.style.left = `${Math.max(8, Math.min(left, document.documentElement.clientWidth - note.offsetWidth - 8))}px`;
  note.style.top = `${scrollY + (fitsBelow ? bottom + 6 : top - note.offsetHeight - 6)}px`;
  word.addEventListener("blur", () => note.hidePopover(), { once: true });
}
