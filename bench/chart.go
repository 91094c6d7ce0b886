//go:build linux

package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartWidth, margin = 860, 24
	barsLeft, barsWide = 290, 430
	lineHeight         = 22
)

var colours = map[string]string{"nsd": "#1f6feb", "etcd": "#8c959f", "ZooKeeper": "#d4a72c"}

// chart draws a panel of bars for each work, each to a scale of its own from 0.
func chart(rows []*row) string {
	var body strings.Builder
	y := margin
	for len(rows) > 0 {
		n := slices.IndexFunc(rows, func(r *row) bool { return r.Key.Work != rows[0].Key.Work })
		if n < 0 {
			n = len(rows)
		}
		drawPanel(&body, rows[:n], y)
		rows, y = rows[n:], y+(n+2)*lineHeight
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">
<title>nsd beside etcd and ZooKeeper</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s<text x="%[4]d" y="%[5]d" fill="#59636e">A bar is the median, and its line runs from the least sample to the greatest. Each panel has its own scale.</text>
</svg>
`, chartWidth, y+margin+8, &body, margin, y+8)
}

func drawPanel(svg *strings.Builder, rows []*row, y int) {
	better, most := "less is better", 0.0
	if rows[0].Unit == perSecond {
		better = "more is better"
	}
	for _, r := range rows {
		most = max(most, slices.Max(r.column(value)))
	}
	x := func(v float64) float64 { return barsLeft + v/most*barsWide }
	fmt.Fprintf(svg, `<text x="%d" y="%d"><tspan font-size="15" font-weight="600">%s</tspan><tspan dx="10" fill="#59636e">%s</tspan></text>`+"\n",
		margin, y+12, html.EscapeString(rows[0].Key.Work), better)
	for _, r := range rows {
		y += lineHeight
		system, _, _ := strings.Cut(r.Key.Case, ",")
		least, greatest := x(slices.Min(r.column(value))), x(slices.Max(r.column(value)))
		fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", barsLeft-10, y+13, html.EscapeString(r.Key.Case))
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/>`+"\n", barsLeft, y, max(1, x(r.median())-barsLeft), colours[system])
		fmt.Fprintf(svg, `<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`+"\n", least, y+8, greatest)
		fmt.Fprintf(svg, `<text x="%.1f" y="%d">%s</text>`+"\n", greatest+8, y+13, r.figure())
	}
}
