package shape

import (
	"sync"
	"time"
)

// Zone describes a time's location in a way that another process can follow.
type Zone struct {
	Location     string // "Local", or a name such as "Europe/Berlin". It is empty for UTC and for a fixed offset.
	Abbreviation string
	Offset       int
}

// UTC is the zone of a time in UTC.
var UTC = Zone{Abbreviation: "UTC"}

// ZoneOf returns the zone of t.
func ZoneOf(t time.Time) Zone {
	z := Zone{Location: t.Location().String()}
	z.Abbreviation, z.Offset = t.Zone()
	if z.Location == z.Abbreviation {
		if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() {
			z.Location = ""
		}
	}
	return z
}

// Apply returns t in the zone. Where this machine lacks the location, or has
// other rules for it, a fixed offset keeps the time's reading.
func (z Zone) Apply(t time.Time) time.Time {
	if z == UTC {
		return t.UTC()
	}
	if location := locationNamed(z.Location); location != nil {
		t = t.In(location)
		if abbreviation, offset := t.Zone(); abbreviation == z.Abbreviation && offset == z.Offset {
			return t
		}
	}
	return t.In(time.FixedZone(z.Abbreviation, z.Offset))
}

var locations sync.Map // name to *time.Location, since LoadLocation reads a file each time

func locationNamed(name string) *time.Location {
	switch name {
	case "":
		return nil
	case "Local":
		return time.Local
	}
	if location, ok := locations.Load(name); ok {
		return location.(*time.Location)
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	locations.Store(name, location)
	return location
}
