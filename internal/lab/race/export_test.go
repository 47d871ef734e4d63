package race

// Interrupted calls interrupt in mid-run, with replay paused, and tells it how each actor is waiting.
func Interrupted(interrupt func([]Kind)) Scenario {
	return Scenario{Name: "interrupted", script: func(r *run) {
		r.pauseReplay()
		reader := r.read(r.a, afterLoad)
		r.write(r.b, nowhere)
		var kinds []Kind
		for _, g := range r.gates {
			kinds = append(kinds, g.kind)
		}
		interrupt(kinds)
		r.release(reader)
		aftermath(r)
	}}
}
