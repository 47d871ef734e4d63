"use strict";

// The guided path. No answer is written down here: each choice has a test, and the run decides.
//
// A text that names a length of time takes it from the run's dials. A text that tells what happened, in why and
// withFix, comes with the test of a run that makes it true, and the first whose test passes is shown.

const leftInCache = (price) => (run) => run.steps.at(-1).cache.price === price;
const healedBy = (healer) => (run) => run.healed_by === healer;
const endsStale = (run) => run.cache === "stale";
const endsRightAfterOldRead = (run) => !endsStale(run) && run.old_read;
const allIsWell = (run) => !endsStale(run) && !run.old_read;
const refusesAStore = (run) => !endsStale(run) && run.steps.some((step) => step.refusal);
const loads = (count) => (run) => run.loads === count;

const intro = `A shop sells a mug for $10. The price lives in Postgres, on a primary and a replica, and Redis keeps a copy
  for speed. Two instances of the service, A and B, read and change it. Can a customer get an old price? In each step you
  predict, watch the race, and meet its fix. Choose a dotted word to see what it means.`;

const lessons = [{
  title: "Set or delete?",
  scenario: "racing-writers", strategy: "set-on-write", fix: "cache-aside",
  setup: () => `After a write, the cached price is wrong. The obvious cure is for the writer to set the new price in the cache.
    Now two writers come at once. The first commits $15 and is slow to reach Redis. The second commits $20 and is quick.`,
  question: "Which price is in the cache when both are done?",
  choices: [["$15", leftInCache("$15.00")], ["$20", leftInCache("$20.00")], ["None", leftInCache(undefined)]],
  why: [[leftInCache("$15.00"), () => `Postgres put the writers in one order, and Redis saw them in the other. The last to arrive
    wins, so the cache says $15 until its TTL runs out.`]],
  fixed: "Delete instead, and let the next reader load the price afresh. This is cache-aside, on which all the rest builds.",
  withFix: [[allIsWell, () => "Two deletes leave the same thing in either order, so every reader got the newest price."]],
}, {
  title: "Delete before the commit, or after?",
  scenario: "read-during-write", strategy: "delete-first", fix: "cache-aside",
  setup: () => `It may seem safer to delete first, so that the old price is gone before the new one exists. The writer deletes the
    key, and is about to commit $15. Just then a reader comes by.`,
  question: "Once the write is acknowledged, what do later readers get?",
  choices: [["$15", allIsWell], ["$10 once, then $15", endsRightAfterOldRead], ["$10, until the TTL", endsStale]],
  why: [[endsStale, () => `The reader found the cache empty, loaded $10, which was still true, and stored it. The writer's one
    delete was spent. On a busy key, this happens on nearly every write.`]],
  fixed: "Commit, and then delete.",
  withFix: [[allIsWell, () => "What was cached before the commit was removed after it, so later readers got $15."]],
}, {
  title: "The slow reader",
  scenario: "paused-reader", strategy: "cache-aside", fix: "double-delete",
  setup: ({ pause }) => `Cache-aside does things in the right order. Now a reader misses, loads $10, and stalls for
    ${duration(pause)} before it stores. Meanwhile a writer commits $15 and deletes the key.`,
  question: "For how long is $10 in the cache?",
  choices: [["Until the TTL", endsStale], ["Until the next read", healedBy("later read")], ["It never gets in", (run) => run.cache === "clean"]],
  why: [[endsStale, () => "The delete came too early: there was nothing to delete yet. The reader cannot know that its row has changed since it was loaded."]],
  fixed: "Delete twice: at once, and again after a delay T. The second delete is meant to sweep up what a slow reader left.",
  withFix: [
    [healedBy("second delete"), ({ pause, delay }) => `The reader stored $10 after ${duration(pause)}, and the second delete removed
      it after ${duration(delay)}. In between, a reader still got $10.`],
    [endsStale, ({ pause, delay }) => `The second delete came too early. It ran after ${duration(delay)}, and the reader then stored
      $10 after ${duration(pause)}. That price stays until the TTL.`],
  ],
}, {
  title: "How long must T be?",
  scenario: "lagging-fill", strategy: "double-delete", fix: "versioned", dials: { pause: 300, lag: 300, delay: 500 },
  setup: ({ pause, lag, delay }) => `Misses load from the replica, which has a lag of ${duration(lag)}. A reader may also stall for
    ${duration(pause)}. T is ${duration(delay)}${delay > Math.max(lag, pause) ? ", which is longer than either" : ""}.`,
  question: "Does the second delete remove the old price?",
  choices: [["Yes", healedBy("second delete")], ["No, it comes too early", endsStale], ["There is none to remove", (run) => run.cache === "clean"]],
  why: [
    [endsStale, ({ pause, lag, delay }) => `The old price was stored ${duration(lag + pause)} after the write, but the second
      delete had already run after ${duration(delay)}. Turn the dials, and find the rule for T.`],
    [healedBy("second delete"), ({ pause, lag, delay }) => `The old price was stored ${duration(lag + pause)} after the write, and the
      second delete removed it after ${duration(delay)}. Turn the dials, and find the rule for T.`],
  ],
  aside: {
    title: "The rule for T", closed: true,
    text: [`T must be longer than the lag plus the pause. Neither has an upper bound, so any T is a bet, and a longer one
      leaves the old price up for longer.`],
  },
  fixed: "Compare, rather than wait. The writer leaves a tombstone with the new version, and while that lasts Redis refuses anything older.",
  withFix: [
    [refusesAStore, () => "The tombstone kept $10 out of the cache, though the one reader that asked the lagging replica still got it."],
    [endsStale, ({ pause, lag }) => `The tombstone had expired when the reader stored $10, ${duration(lag + pause)} after the write.
      That price stays until the TTL.`],
  ],
}, {
  title: "When Redis forgets",
  scenario: "evicted-tombstone", strategy: "versioned", fix: "lease",
  setup: () => `A slow reader holds v1, and the writer has left a tombstone at v2. But Redis is short of memory, and evicts the
    tombstone before the reader wakes.`,
  question: "What happens to the reader's store?",
  choices: [["It is refused", refusesAStore], ["It succeeds", endsStale]],
  why: [[endsStale, () => "The only evidence of the write was in the cache, and a cache may forget. With nothing to compare against, v1 looks new."]],
  fixed: `Turn the question round: a reader needs permission to store. It takes a lease when it misses, and a write deletes
    that. Now forgetting is safe, since a lease that is gone permits nothing.`,
  withFix: [[refusesAStore, () => "The write deleted the lease and left nothing behind, so Redis had nothing to forget. Without its lease, the reader's store was refused."]],
}, {
  title: "A valid lease on an old row",
  scenario: "replica-lag", strategy: "lease", fix: "lease-marker",
  setup: ({ lag }) => `The writer commits $15 and deletes the key. A reader comes ${duration(lag)} later, takes a fresh lease, and
    loads from the replica, which still lags.`,
  question: "Does the lease keep $10 out of the cache?",
  choices: [["Yes, and the reader gets $15", allIsWell], ["Yes, but the reader gets $10", endsRightAfterOldRead], ["No", endsStale]],
  why: [[endsStale, () => "A lease proves that no write came during the load. It says nothing of a write before the load that the replica has yet to replay."]],
  fixed: `The writer also sets a marker, which sends misses to the primary for 2 s. That is a bet again: a longer lag, or an
    eviction of the marker, leaves the cache stale.`,
  withFix: [
    [allIsWell, ({ lag }) => `The marker outlasted the lag of ${duration(lag)}, so the reader loaded $15 from the primary. Try a longer lag.`],
    [endsStale, ({ lag }) => `The lag of ${duration(lag)} outlasted the marker, so the reader loaded $10 from the replica. That price
      stays until the TTL.`],
  ],
  more: [["evicted-marker", "lease-marker"]],
}, {
  title: "Twelve readers miss at once",
  scenario: "stampede", strategy: "local-dcl", fix: "mutex",
  setup: () => `Each delete makes the next readers miss, and on a popular key that is a stampede. So a miss takes a lock in its own
    process, and does a double check before it loads. Twelve readers come, six on each instance.`,
  question: "How many of them ask the database?",
  choices: [1, 2, 12].map((count) => [String(count), loads(count)]),
  why: [[loads(2), () => "One on each instance, as neither knows of the other's lock. That is fine for two instances, and not for two hundred."]],
  fixed: "Put the lock in Redis, where all instances see it.",
  withFix: [[loads(1), () => "One reader loaded, and the rest waited for its row."]],
  more: [["slow-neighbour", "global-dcl"], ["mass-expiry", "cache-aside"]],
}, {
  title: "Why not lock everything?",
  scenario: "expired-lock", strategy: "rwlock", fix: "lease",
  setup: () => `With a read/write lock, no write can overlap a load. A lock in Redis must expire, or a crash would leave it held for
    ever. A reader loads $10 under its lock, and stalls until that expires. A writer then stores $15.`,
  question: "The reader wakes. Which price ends up in the cache?",
  choices: [["$10", leftInCache("$10.00")], ["$15", leftInCache("$15.00")]],
  why: [[leftInCache("$10.00"), () => `The reader still believes that it has the lock, and nothing checks. Had it asked first, it
    could have stalled between the answer and the store.`]],
  fixed: "Redis checks a lease in the same instant as it stores. So use locks to save work, and a token to be safe.",
  withFix: [[refusesAStore, () => "There was no lock to lose. The write deleted the lease, so the reader's store was refused."]],
}, {
  title: "The writer dies",
  scenario: "lost-invalidation", strategy: "lease-marker", fix: "cdc",
  setup: () => `All of these patterns need the writer to tell Redis. This one commits $15, and its process is killed before it can.
    The strategy is the strongest so far: leases with a marker.`,
  question: "What removes $10 from the cache?",
  choices: [["The next reader", healedBy("later read")], ["Only the TTL", endsStale], ["The marker", (run) => run.cache === "clean"]],
  why: [[endsStale, () => "A commit and a delete are two steps on two servers, and the second can always be lost. Retries die with their process."]],
  aside: {
    title: "Why not two-phase commit?",
    text: [
      `It would make the two steps one: both servers promise, and then a coordinator tells both to go ahead. But Redis cannot
        make that promise. It has no prepared state, and may lose a write that it has confirmed, in a failover or a restart.`,
      `If it could, every write would fail while the cache is down, and a coordinator that dies would leave rows locked.
        Nor would it stop the slow reader or the lagging replica, since their stores are no part of the writer's transaction.`,
    ],
  },
  fixed: `Postgres records every commit in its WAL, whoever made it and whatever became of them. A background job, the relay,
    reads the WAL and deletes the key until that succeeds. This is change data capture, or CDC.`,
  withFix: [[healedBy("relay"), () => "The relay made the delete that the writer could not. Until it did, a reader still got $10."]],
  more: [["failed-delete", "cache-aside"], ["raw-sql", "cache-aside"]],
}, {
  title: "Should the relay store the new row?",
  scenario: "reordered-events", strategy: "cdc-payload", fix: "cdc-versioned",
  setup: () => `Each event carries the new row, so the relay could store it and spare the next reader a miss. The price goes to $15,
    and then to $20. On their way through a message queue, the second event overtakes the first.`,
  question: "Which price do readers get afterwards?",
  choices: [["$10", leftInCache("$10.00")], ["$15", leftInCache("$15.00")], ["$20", leftInCache("$20.00")]],
  why: [[leftInCache("$15.00"), () => "It is “set or delete?” again. A set needs its events in order, and needs one row to be enough to build the value."]],
  fixed: "Let the relay leave a tombstone, whose version keeps slow readers out too. CDC with versions is where most articles end.",
  withFix: [[leftInCache("$20.00"), () => "Redis refused the late event, because it had seen a newer version. The next reader loaded $20."]],
  more: [["two-tables", "cdc-payload"], ["lagging-fill", "cdc-update"]],
}, {
  title: "Reading your own write",
  scenario: "replica-lag", strategy: "cdc-versioned", fix: "guarded",
  setup: ({ lag }) => `The shopkeeper saves $15, is told that it is saved, and reloads the page ${duration(lag)} later. The relay
    has done its work already, but the replica still lags.`,
  question: "What happens?",
  choices: [["She sees $15", allIsWell], ["She sees $10, but the cache ends right", endsRightAfterOldRead], ["She sees $10, and it stays cached", endsStale]],
  why: [
    [endsRightAfterOldRead, () => `The tombstone protects the cache, but not the reader. “Right in the end” is a weaker promise than
      “never older than an acknowledged write”.`],
    [endsStale, ({ lag }) => `The lag of ${duration(lag)} outlasted the tombstone, so nothing protected the reader or the cache.`],
  ],
  fixed: `Guarded asks Postgres what has changed. A trigger adds each change to a log, in the writer's own transaction. Each
    instance polls the log, and may answer for one lease after each poll. A writer ends with a Sync, which returns once every
    instance knows of its change.`,
  withFix: [[allIsWell, () => `B knew of the change before the write was acknowledged. So it trusted neither its old entry nor the
    lagging replica, and the reader got $15 from the primary.`]],
  more: [["lagging-fill", "guarded"], ["lost-invalidation", "guarded"], ["raw-sql", "guarded"]],
}, {
  title: "Redis goes back in time",
  scenario: "redis-rollback", strategy: "cdc-versioned", fix: "guarded",
  setup: () => `Was the log needed? Take the best classic pattern again, with no lag. The writer commits $15, the relay leaves its
    tombstone, and a reader gets $15. Then Redis crashes, and comes back with a snapshot from before the write.`,
  question: "What does the next reader get?",
  choices: [["$15", allIsWell], ["$10, until the relay acts", endsRightAfterOldRead], ["$10, until the TTL", endsStale]],
  why: [[endsStale, () => `The tombstone was lost with all else that Redis had confirmed, and the relay does not repeat work that
    succeeded. Nothing in Redis says that its entry is old.`]],
  fixed: `Guarded never deletes an entry, so it has no delete to lose. Each entry carries the clock from before its load, and the
    instance that reads it checks that against the log.`,
  withFix: [[allIsWell, () => "Redis brought $10 back. B saw that the log has a later change, passed over the entry, and loaded $15."]],
  more: [["evicted-tombstone", "guarded"], ["expired-lock", "guarded"]],
}, {
  title: "Redis splits in two",
  scenario: "split-redis", strategy: "cdc-versioned", fix: "guarded",
  setup: () => `A network fault during a failover leaves two Redis servers. A and the relay use one, and B uses the other. Every
    command succeeds, and nobody sees an error. A writer on A commits $15.`,
  question: "What do readers on B get?",
  choices: [["$15", allIsWell], ["$10, until the relay acts", endsRightAfterOldRead], ["$10, until the TTL", endsStale]],
  why: [[endsStale, () => "The tombstone went to a Redis that B never asks. To B, a change that it was not told of looks the same as no change."]],
  fixed: `Guarded lists its members on the primary, so the writer knows that B should answer its Sync. If B stays silent, the
    writer waits until B's lease has run out. From then on B must poll before it answers.`,
  withFix: [[allIsWell, () => "B never got the writer's message, and learned of the change from the log. The write took one lease longer, and every reader got $15."]],
  more: [["failed-delete", "guarded"], ["split-redis", "lease-marker"]],
}];

const conclusion = {
  title: "A cache cannot be the judge of its own freshness",
  why: [
    `Deletes, tombstones, tokens and markers all keep the record of a change in Redis. When Redis loses that record or never gets it,
      an old entry looks just like a good one. No further patch in Redis can tell the two apart.`,
    `So guarded keeps the record where the data is, and commits the two together. Redis only holds entries, locks and messages.
      Losing any of them costs time, and never an old answer to a read that follows an acknowledged write.`,
  ],
  costs: [
    "Each write runs a trigger, which adds rows to the log.",
    "Each instance polls the primary three times a lease, even when nothing is read.",
    "While Redis is down or split, each write takes one lease longer.",
    "Without the primary, an instance gives no answer once its lease has run out, unless the client or the operator has asked for a stale one.",
  ],
  choice: `A commit with no Sync, such as raw SQL, takes up to one lease to show. And if an old price does you no harm,
    cache-aside with a short TTL is far less code.`,
};
