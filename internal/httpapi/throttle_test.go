package httpapi

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestThrottleHoldsOthersBackUntilAResponseIsDoneOrOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, start := make(throttle, 1), time.Now()
		one.pass(t.Context())()
		stuck := one.pass(t.Context())
		if waited := time.Since(start); waited != 0 {
			t.Errorf("a response waited %v behind one that was done", waited)
		}

		defer one.pass(t.Context())()
		if waited := time.Since(start); waited != longestPass {
			t.Errorf("a response waited %v behind one that was stuck", waited)
		}
		if stuck(); len(one) != 1 {
			t.Error("the overdue response gave up another's place")
		}
	})
}
