//go:build slow

package guards_test

// linkGuards keep an instance from reading a Redis that its writes do not reach.
var linkGuards = []mutation{
	{
		"the write beside each read", "internal/cache/link/master.go",
		[]edit{{"err := probe.Err(); err != nil", "err := probe.Err(); false"}},
		"test/cache", "TestRedisThatRefusesWritesIsNotRead", wrongRead,
	},
	{
		"bypassing the keys that are owed", "internal/cache/backlog.go",
		[]edit{{"if !b.pending.Load() {", "if true {"}},
		"test/cache", "TestWriterDoesNotReadWhatItCouldNotInvalidate", wrongRead,
	},
}
