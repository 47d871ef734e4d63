package catalogfile

import (
	"testing"
	"time"
)

func TestADateIsRefusedIfItsReadingsDisagree(t *testing.T) {
	now := time.Date(2027, time.February, 1, 12, 0, 0, 0, time.UTC)
	for _, date := range []string{"03/01/2027", "03-01-2027", "1-3-2027 10:00"} {
		if past, err := isPast(date, false, now); err == nil {
			t.Errorf("%s is accepted, and past is %t", date, past)
		}
	}
	for date, want := range map[string]bool{"13-01-2027": true, "01-13-2027": true, "03-04-2027": false, "03.01.2027": true, "2027-03-01": false} {
		if past, err := isPast(date, false, now); err != nil || past != want {
			t.Errorf("%s gives %t, %v; want %t", date, past, err, want)
		}
	}
}
