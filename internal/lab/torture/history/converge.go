package history

import "fmt"

// checkConvergence ends all excuses: once the round has settled, every read
// gives the last commit, and every instance has given it through the cache.
func (j *judge) checkConvergence(p *product) {
	if len(p.writes) == 0 {
		return
	}
	tally := j.coverage.of(Convergence)
	last := p.writes[len(p.writes)-1]
	confirmed := map[int]bool{}
	for _, read := range p.reads {
		if read.Start < j.Settled || read.Kind == List {
			continue
		}
		if read.Version != last.Version {
			j.violate(Convergence, p.id, fmt.Sprintf("a read still returned %s, %s ms after the last write (%s)",
				state(read.Version), ms(read.Start-last.End), state(last.Version)), last, read)
		}
		if read.Bypassed() { // It says nothing of what Redis holds.
			tally.Excused[withoutRedis]++
			continue
		}
		confirmed[read.Instance] = true
		if excuse := j.excuse(last, read); excuse != "" {
			tally.Covered["after "+excuse]++
		} else {
			tally.Covered["after an acknowledged write"]++
		}
	}
	for instance := 1; instance <= j.Instances; instance++ {
		if !confirmed[instance] {
			j.violate(Convergence, p.id, fmt.Sprintf("instance %d did not answer through the cache again", instance), last)
		}
	}
}
