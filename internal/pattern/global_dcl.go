// The double check under one lock for all keys, as in a synchronized method,
// fixes the stampede within one instance.
//
// It leaves open all that local-dcl does, and one slow rebuild holds up the misses of every other key.

package pattern

func globalDCLPattern() Pattern {
	return Pattern{
		Name:       "global-dcl",
		How:        "Like local-dcl, with one lock in each process for all keys.",
		LeavesOpen: "One slow rebuild holds up every miss, and a slow reader, a lagging replica or a lost delete leaves an old row cached for as long as it is read.",
		open: func(env Env) (Strategy, error) {
			return &localDCL{hotKeys: newHotKeys(env), lockName: func(string) string { return "all" }}, nil
		},
	}
}
