package main

import (
	"context"
	"fmt"
	"path/filepath"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/lab/web"
)

type exportCmd struct {
	Dir string `arg:"" type:"path" help:"The folder to write to. An earlier export in it is replaced."`
}

func (c *exportCmd) Run(ctx context.Context) error {
	// First, so that a bad folder is reported before minutes of racing.
	if err := web.PrepareExport(c.Dir); err != nil {
		return err
	}
	err := withLab(ctx, func(lab *race.Lab) error { return web.Export(ctx, lab, c.Dir, showProgress(web.ExportRuns())) })
	if err == nil {
		fmt.Println("open", filepath.Join(c.Dir, "index.html"))
	}
	return err
}
