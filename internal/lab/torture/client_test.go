package torture

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/testkit/rig"
)

func TestReleaseIsNotAskedWhatWasMeantForToday(t *testing.T) {
	release := httptest.NewServer(http.NotFoundHandler())
	defer release.Close()
	in := &instance{}
	in.services.Store(&services{catalog: rig.NewClient(release.URL, "")})
	c := (&round{}).newClient(in, false)
	defer c.hangUp()

	c.ask(counts, c.round.firstPage(history.Page, "cups"), byID(7), bySKU("C7"))
	if len(c.operations) != 1 || c.operations[string(history.Get)] != 1 {
		t.Errorf("the release answered %v, want one read by id", c.operations)
	}
}
