"use strict";

// The guided path. No answer is written down here: each choice has a test, and the run decides.

const leftInCache = (run) => run.steps.at(-1).cache.price;
const endsStale = (run) => run.cache === "stale";
const endsRightAfterOldRead = (run) => !endsStale(run) && run.old_read;
const allIsWell = (run) => !endsStale(run) && !run.old_read;

const intro = `A shop sells a mug for $10. The price lives in Postgres, on a primary and a replica, and Redis keeps a copy
  for speed. Two instances of the service, A and B, read and change it. Can a customer get an old price? In each step you
  predict, watch the race, and meet its fix. Choose a dotted word to see what it means.`;

const lessons = [{
  title: "Set or delete?",
  scenario: "racing-writers", strategy: "set-on-write", fix: "cache-aside",
  setup: `After a write, the cached price is wrong. The obvious cure is for the writer to set the new price in the cache.
    Now two writers come at once. The first commits $15 and is slow to reach Redis. The second commits $20 and is quick.`,
  question: "Which price is in the cache when both are done?",
  choices: [
    ["$15", (run) => leftInCache(run) === "$15.00"],
    ["$20", (run) => leftInCache(run) === "$20.00"],
    ["None", (run) => !leftInCache(run)],
  ],
  why: `Postgres put the writers in one order, and Redis saw them in the other. The last to arrive wins, so the cache says $15
    until its TTL runs out.`,
  fixed: `Delete instead. Two deletes leave the same thing in either order, and the next reader loads the price afresh.
    This is cache-aside, on which all the rest builds.`,
}, {
  title: "Delete before the commit, or after?",
  scenario: "read-during-write", strategy: "delete-first", fix: "cache-aside",
  setup: `It may seem safer to delete first, so that the old price is gone before the new one exists. The writer deletes the
    key, and is about to commit $15. Just then a reader comes by.`,
  question: "Once the write is acknowledged, what do later readers get?",
  choices: [
    ["$15", allIsWell],
    ["$10 once, then $15", endsRightAfterOldRead],
    ["$10, until the TTL", endsStale],
  ],
  why: `The reader found the cache empty, loaded $10, which was still true, and stored it. The writer's one delete was spent.
    On a busy key, this happens on nearly every write.`,
  fixed: "Commit, and then delete. Whatever was cached before the commit is removed after it.",
}, {
  title: "The slow reader",
  scenario: "paused-reader", strategy: "cache-aside", fix: "double-delete",
  setup: `Cache-aside does things in the right order. Now a reader misses, loads $10, and stalls for 100 ms before it stores.
    Meanwhile a writer commits $15 and deletes the key.`,
  question: "For how long is $10 in the cache?",
  choices: [
    ["Until the TTL", endsStale],
    ["Until the next read", (run) => run.cache === "healed"],
    ["It never gets in", (run) => run.cache === "clean"],
  ],
  why: "The delete came too early: there was nothing to delete yet. The reader cannot know that its row has aged in its hands.",
  fixed: `Delete twice: at once, and again after a delay T, here 500 ms. The second delete sweeps up what a slow reader left.
    Until it comes, readers still get $10.`,
}, {
  title: "How long must T be?",
  scenario: "lagging-fill", strategy: "double-delete", fix: "versioned", dials: { pause: 300, lag: 300, delay: 500 },
  setup: `Misses load from the replica, which has a lag of 300 ms. A reader may also stall for 300 ms. T is 500 ms, which is
    longer than either.`,
  question: "Does the second delete remove the old price?",
  choices: [
    ["Yes", (run) => run.healed_by === "second delete"],
    ["No, it comes too early", endsStale],
    ["There is none to remove", (run) => run.cache === "clean"],
  ],
  why: "The old price was stored 600 ms after the write. Turn the dials above the race, and find the rule for T.",
  aside: {
    title: "The rule for T", closed: true,
    text: [`T must be longer than the lag plus the pause. Neither has an upper bound, so any T is a bet, and a longer one
      leaves the old price up for longer.`],
  },
  fixed: `Compare, rather than wait. The writer leaves a tombstone with the new version, and Redis refuses anything older.
    The cache stays right, though the one reader that asked the lagging replica still got $10.`,
}, {
  title: "When Redis forgets",
  scenario: "evicted-tombstone", strategy: "versioned", fix: "lease",
  setup: `A slow reader holds v1, and the writer has left a tombstone at v2. But Redis is short of memory, and evicts the
    tombstone before the reader wakes.`,
  question: "What happens to the reader's store?",
  choices: [
    ["It is refused", (run) => run.steps.some((step) => step.refusal)],
    ["It succeeds", endsStale],
  ],
  why: "The only evidence of the write was in the cache, and a cache may forget. With nothing to compare against, v1 looks new.",
  fixed: `Turn the question round: a reader needs permission to store. It takes a lease when it misses, and a write deletes
    that. Now forgetting is safe, since a lease that is gone permits nothing.`,
}, {
  title: "A valid lease on an old row",
  scenario: "replica-lag", strategy: "lease", fix: "lease-marker",
  setup: `The writer commits $15 and deletes the key. Only then does a reader come, take a fresh lease, and load from the
    replica, which lags.`,
  question: "Does the lease keep $10 out of the cache?",
  choices: [
    ["Yes, and the reader gets $15", allIsWell],
    ["Yes, but the reader gets $10", endsRightAfterOldRead],
    ["No", endsStale],
  ],
  why: "A lease proves that no write came during the load. It says nothing of a write before the load that the replica has yet to replay.",
  fixed: `The writer also sets a marker, which sends misses to the primary for 2 s. That is a bet again: a longer lag, or an
    eviction of the marker, leaves the cache stale.`,
  more: [["lag-past-marker", "lease-marker"], ["evicted-marker", "lease-marker"]],
}, {
  title: "Twelve readers miss at once",
  scenario: "stampede", strategy: "local-dcl", fix: "mutex",
  setup: `Each delete makes the next readers miss, and on a popular key that is a stampede. So a miss takes a lock in its own
    process, and does a double check before it loads. Twelve readers come, six on each instance.`,
  question: "How many of them ask the database?",
  choices: [1, 2, 12].map((loads) => [String(loads), (run) => run.loads === loads]),
  why: "One on each instance, as neither knows of the other's lock. That is fine for two instances, and not for two hundred.",
  fixed: "Put the lock in Redis, where all instances see it. One reader loads, and the rest wait for its row.",
  more: [["slow-neighbour", "global-dcl"], ["mass-expiry", "cache-aside"]],
}, {
  title: "Why not lock everything?",
  scenario: "expired-lock", strategy: "rwlock", fix: "lease",
  setup: `With a read/write lock, no write can overlap a load. A lock in Redis must expire, or a crash would leave it held for
    ever. A reader loads $10 under its lock, and stalls until that expires. A writer then stores $15.`,
  question: "The reader wakes. Which price ends up in the cache?",
  choices: [
    ["$10", (run) => leftInCache(run) === "$10.00"],
    ["$15", (run) => leftInCache(run) === "$15.00"],
  ],
  why: `The reader still believes that it has the lock, and nothing checks. Had it asked first, it could have stalled between
    the answer and the store.`,
  fixed: "Redis checks a lease in the same instant as it stores. So use locks to save work, and a token to be safe.",
}, {
  title: "The writer dies",
  scenario: "lost-invalidation", strategy: "lease-marker", fix: "cdc",
  setup: `All of these patterns need the writer to tell Redis. This one commits $15, and its process is killed before it can.
    The strategy is the strongest so far: leases with a marker.`,
  question: "What removes $10 from the cache?",
  choices: [
    ["The next reader", (run) => run.healed_by === "later read"],
    ["Only the TTL", endsStale],
    ["The marker", (run) => run.cache === "clean"],
  ],
  why: "A commit and a delete are two steps on two servers, and the second can always be lost. Retries die with their process.",
  aside: {
    title: "Why not two-phase commit?",
    text: [
      `It would make the two steps one: both servers promise, and then a coordinator tells both to go ahead. But Redis cannot
        make that promise. It has no prepared state, and may lose a write that it has confirmed, in a failover or a restart.`,
      `If it could, every write would fail while the cache is down, and a coordinator that dies would leave rows locked.
        Nor would it stop the slow reader or the lagging replica, since their stores are no part of the writer's transaction.`,
    ],
  },
  fixed: `The commit is in the primary's log, whoever made it and whatever became of them. A relay reads the log, and deletes
    until that succeeds. This is CDC. Readers get $10 until the relay acts.`,
  more: [["failed-delete", "cache-aside"], ["raw-sql", "cache-aside"]],
}, {
  title: "Should the relay store the new row?",
  scenario: "reordered-events", strategy: "cdc-payload", fix: "cdc-versioned",
  setup: `Each event carries the new row, so the relay could store it and spare the next reader a miss. The price goes to $15,
    and then to $20. On their way through a message queue, the second event overtakes the first.`,
  question: "Which price do readers get afterwards?",
  choices: [
    ["$10", (run) => leftInCache(run) === "$10.00"],
    ["$15", (run) => leftInCache(run) === "$15.00"],
    ["$20", (run) => leftInCache(run) === "$20.00"],
  ],
  why: "It is “set or delete?” again. A set needs its events in order, and needs one row to be enough to build the value.",
  fixed: `Let the relay leave a tombstone. Order no longer matters, and the version keeps slow readers out too. CDC with
    versions is where most articles end.`,
  more: [["two-tables", "cdc-payload"], ["lagging-fill", "cdc-update"]],
}, {
  title: "Reading your own write",
  scenario: "replica-lag", strategy: "cdc-versioned", fix: "guarded",
  setup: `The shopkeeper saves $15, is told that it is saved, and reloads the page. The relay has done its work already.
    The replica lags by 100 ms.`,
  question: "What happens?",
  choices: [
    ["She sees $15", allIsWell],
    ["She sees $10, but the cache ends right", endsRightAfterOldRead],
    ["She sees $10, and it stays cached", endsStale],
  ],
  why: "The tombstone protects the cache, but not the reader. “Right in the end” is a weaker promise than “never older than an acknowledged write”.",
  fixed: `Guarded keeps the stronger one, with the fixes that you have met: a ticket that works as a lease, versions, locks to
    save work, and a relay. It needs no marker, as a miss uses the replica only if that has caught up. It pays with more
    round trips on a miss and on a write. After raw SQL or a dead writer, it too serves the old price until the relay acts.`,
  more: [["evicted-marker", "guarded"], ["expired-lock", "guarded"], ["lost-invalidation", "guarded"]],
}];
