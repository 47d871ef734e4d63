package app_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestALeavingInstanceIsUnreadyFirstAndResetsNoConnection(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.DrainDelay = time.Hour
	instance, client := serve(t, config)

	conn, err := client.Dial()
	stacktest.OK(t, err)
	defer conn.Close()
	staysOpen := func() bool {
		answer, err := conn.Do("GET", "/products/1", "")
		if err != nil || answer.Status != http.StatusOK {
			t.Fatalf("got %d, %v", answer.Status, err)
		}
		return answer.Header.Get("Connection") != "close"
	}
	if !staysOpen() {
		t.Fatal("the connection is not kept alive")
	}

	signalled, signal := context.WithCancel(t.Context())
	signal()
	left := make(chan error, 1)
	go func() { left <- instance.Wait(signalled) }()
	client.AwaitBody(t, "/readyz", "draining").Want(http.StatusServiceUnavailable)

	// The balancer has yet to notice.
	if staysOpen() {
		t.Error("the answer does not tell the client to leave the connection")
	}
	client.Do(t, "PATCH", "/products/1", `{"price_minor":1}`).Want(http.StatusOK)
	client.Get(t, "/healthz").Want(http.StatusOK)

	stacktest.OK(t, instance.Close())
	stacktest.OK(t, <-left)
}
