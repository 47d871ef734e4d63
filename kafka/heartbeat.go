package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"example.com/shelflife/internal/wait"
	"example.com/shelflife/relay"
)

const beatInterval = time.Second

// A heartbeat is a logical message. The relay writes it to the database, and so learns how
// long the whole pipeline takes, that it starts at this database, and whether it has dropped anything.
type heartbeat struct {
	Relay string `json:"relay"`
	// At is when it was sent, in Unix milliseconds. After is the At of the one before, or 0.
	At    int64 `json:"at"`
	After int64 `json:"after"`
}

// heartbeats follows those of one relay. They share a key, and so keep their order.
type heartbeats struct {
	relay  string
	newest int64
}

// hear gives the time of an event that is our heartbeat, or 0. If the heartbeat before it never came, the event has lost track.
func (hs *heartbeats) hear(e *event) int64 {
	var p heartbeat
	if e.message == nil || json.Unmarshal(e.message, &p) != nil || p.Relay != hs.relay {
		return 0
	}
	if hs.newest != 0 && p.After > hs.newest {
		e.lose(relay.MissedEvents, fmt.Errorf("what was written in the %s after %s did not all reach Kafka: the connector may have lost its slot",
			time.Duration(p.At-hs.newest)*time.Millisecond, time.UnixMilli(hs.newest).UTC().Format(time.RFC3339)))
	}
	hs.newest = max(hs.newest, p.At)
	return p.At
}

// keepBeating gives an idle pipeline something to carry.
func (f *feed) keepBeating(ctx context.Context) {
	beat := f.Heartbeat
	if f.origin != nil {
		var last int64
		beat = func(ctx context.Context) error {
			p := heartbeat{Relay: f.Group, At: time.Now().UnixMilli(), After: last}
			message, _ := json.Marshal(p) // Strings and numbers always encode.
			err := f.origin.Emit(ctx, message)
			if err == nil {
				last = p.At
			}
			return err
		}
	}
	defer f.badBeat.set(nil)
	for going := beat != nil; going; going = wait.For(ctx, beatInterval) {
		beating, cancel := context.WithTimeout(ctx, requestTimeout)
		f.badBeat.set(beat(beating))
		cancel()
	}
}
