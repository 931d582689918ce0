package dashboard

import (
	"fmt"
	"slices"
	"time"

	"github.com/edict/edict/internal/fleet/overview"
	"github.com/edict/edict/internal/terminal"
)

// chart is a Series as columns.
type chart struct {
	Columns []column
	// Width is that of a column, in percent.
	Width float64
	// Summary says in words what the picture does.
	Summary, Peak, From string
	// Gaps is set if some column is not known in full.
	Gaps bool
}

// column has its measures in percent.
type column struct {
	X, Height        float64
	Title            string
	Unknown, Partial bool
}

func chartOf(s overview.Series) chart {
	var peak int64
	for _, point := range s.Points {
		peak = max(peak, point.Count)
	}
	layout, slot := "2 Jan, 15:04 MST", 100/float64(len(s.Points))
	if s.Step > time.Hour {
		layout = "2 Jan"
	}
	c := chart{Width: slot * 0.86, Peak: terminal.Count(peak, s.Unit), From: s.Points[0].Start.Format(layout)}
	if !slices.ContainsFunc(s.Points, func(p overview.Point) bool { return !p.Unknown }) {
		c.Peak = "no data"
	}
	for i, point := range s.Points {
		col := column{X: slot * float64(i), Title: terminal.Count(point.Count, s.Unit), Unknown: point.Unknown, Partial: point.Missing > 0}
		switch {
		case point.Unknown:
			col.Title = "no data"
		case point.Missing > 0:
			col.Title += ", and perhaps more on " + terminal.Count(point.Missing, "cluster")
		}
		// One among thousands still shows.
		if point.Count > 0 {
			col.Height = max(3, 100*float64(point.Count)/float64(peak))
		}
		c.Summary = fmt.Sprintf("Since %s, highest: %s; now %s", c.From, c.Peak, col.Title)
		col.Title = point.Start.Format(layout) + ": " + col.Title
		c.Columns, c.Gaps = append(c.Columns, col), c.Gaps || col.Unknown || col.Partial
	}
	return c
}
