package main

import (
	"bytes"
	"fmt"
	"html"
	"os"
)

// A chart is panels of bars side by side, with a row for each contender.
type chart []panel

type panel struct {
	title, subtitle string
	shares          map[contender]float64 // 1 fills the panel
}

func (c *chart) add(title, subtitle string, shares map[contender]float64) {
	*c = append(*c, panel{title, subtitle, shares})
}

func (c *chart) save(path string) error {
	const labelWidth, panelWidth, barWidth, top, rowHeight = 180, 240, 180, 64, 28
	rows := everyone[1:] // The limit is the full width.
	var svg bytes.Buffer
	text := func(x, y int, style, s string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, style, html.EscapeString(s))
	}
	bar := func(x, y int, share float64, colour string) {
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="18" rx="2" fill="%s"/>`+"\n", x, y, share*barWidth, colour)
	}

	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#1f2328">`+"\n",
		labelWidth+len(*c)*panelWidth, top+len(rows)*rowHeight+10)
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, p := range *c {
		x := labelWidth + i*panelWidth
		text(x, 26, `font-weight="bold"`, p.title)
		text(x, 44, `fill="#59636e" font-size="12"`, p.subtitle)
		for j, name := range rows {
			y, colour, weight := top+j*rowHeight, "#8c959f", `font-weight="normal"`
			if name == guarded {
				colour, weight = "#0b6e4f", `font-weight="bold"`
			}
			if i == 0 {
				text(labelWidth-14, y+14, `text-anchor="end" `+weight, name.title())
			}
			bar(x, y, 1, "#eef0f2")
			bar(x, y, min(p.shares[name], 1), colour)
			text(x+barWidth+6, y+14, weight, fmt.Sprintf("%.0f%%", 100*p.shares[name]))
		}
	}
	svg.WriteString("</svg>\n")
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
