// Package cache holds the parts that package shelflife builds its reads and writes from.
//
//   - An [Entry] is a value, its dependencies, and the version at which it was loaded.
//   - The [Judge] remembers what has changed, and says whether an entry is still good.
//   - [Memory] and [Store] keep entries, in this process and in Redis.
//   - A [Channel] carries the messages of Sync between instances.
//   - A [Load] collects what a loader has read.
//
// Only the Judge decides what may be served. So nothing that Redis loses, delays or brings back can make a read stale.
package cache
