package app_test

import (
	"fmt"
	"log/slog"
	"os"
	"testing"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit/rig"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// serve starts an instance of a new catalog, and adds products 1 and 2.
func serve(t *testing.T, config app.Config) (*app.App, *apitest.Client) {
	t.Helper()
	instance := apptest.Start(t, config)
	client := apitest.New(t, instance.URL, config.APIToken)
	for sku := range 2 {
		client.Do(t, "POST", "/products", fmt.Sprintf(`{"sku":"%d","name":"mug","price_minor":100,"currency":"USD"}`, sku)).Want(201)
	}
	return instance, client
}

// keepLog keeps an instance's log, at every level.
func keepLog(config *app.Config) *rig.Log {
	log := new(rig.Log)
	config.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return log
}
