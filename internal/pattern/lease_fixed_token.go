// A lease with a fixed token is a mistake. It fixes the stampede, and the slow
// reader too as long as nobody else is reading.
//
// It leaves open the very race that leases are for: the next reader's lease
// looks just like the one that the writer cancelled.

package pattern

func leaseFixedTokenPattern() Pattern {
	return Pattern{
		Name:       "lease-fixed-token",
		How:        "Like lease, but every lease has the same token.",
		LeavesOpen: "A slow reader can store its old row with the next reader's lease, and it stays until its TTL.",
		Mistake:    true,
		open: func(env Env) (Strategy, error) {
			l := newLease(env)
			l.newToken = func() string { return "lease:1" }
			return l, nil
		},
	}
}
