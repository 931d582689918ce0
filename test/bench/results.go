package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
)

// metric is a column of the results.
type metric int

const (
	applied metric = iota
	reported
	requests
	writes
	hubRequests
	cpu
	managedCPU
	managementCPU
	memory
	ownMemory
	chartDownloads
	roundTrips
	metrics
)

func (m metric) String() string {
	return [...]string{"Applied", "Reported", "Requests", "Writes", "To the hub's cluster", "CPU", "Managed servers' CPU", "Management server's CPU", "Peak memory", "Without the program", "Downloads", "Time in round trips"}[m]
}

func (m metric) format(value float64) string {
	switch {
	case m == memory, m == ownMemory:
		return fmt.Sprintf("%.0f MiB", value)
	case m != applied && m != reported && m != cpu && m != managedCPU && m != managementCPU:
		return fmt.Sprintf("%.0f", value)
	case value < 1:
		return fmt.Sprintf("%.0f ms", value*1000)
	}
	return fmt.Sprintf("%.1f s", value)
}

// sample is one measurement. It lacks the metrics that do not apply.
type sample map[metric]float64

func (s sample) String() string {
	var parts []string
	for m := range metrics {
		if value, found := s[m]; found {
			parts = append(parts, strings.ToLower(m.String())+" "+m.format(value))
		}
	}
	return strings.Join(parts, ", ")
}

type row struct{ scenario, title, who string }

type results struct {
	rows    []row
	samples map[row][]sample
}

func (r *results) add(key row, s sample) {
	if r.samples == nil {
		r.samples = map[row][]sample{}
	}
	if r.samples[key] == nil {
		// Beside the other contenders' rows for the same work.
		at := len(r.rows)
		for i, other := range r.rows {
			if other.scenario == key.scenario && other.title == key.title {
				at = i + 1
			}
		}
		r.rows = slices.Insert(r.rows, at, key)
	}
	r.samples[key] = append(r.samples[key], s)
}

func (r *results) median(key row, m metric) (float64, bool) {
	var values []float64
	for _, s := range r.samples[key] {
		if value, found := s[m]; found {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return 0, false
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2, true
}

// print writes medians as a Markdown table.
func (r *results) print(out io.Writer, c *charts) {
	chart := "Kyverno's chart " + c.Version + " and its CRD"
	if !c.Real {
		chart = "a small stand-in for Kyverno's chart and its CRD; set KYVERNO_CHART for the real ones"
	}
	fmt.Fprintf(out, "\nMedians on %d cores (%s/%s), with %s.\n\n| Work | Who | Samples |", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, chart)
	for m := range metrics {
		fmt.Fprintf(out, " %s |", m)
	}
	fmt.Fprintf(out, " Edict's time to report, as a share of it |\n|%s\n", strings.Repeat("---|", int(metrics)+4))
	for i, key := range r.rows {
		title := key.title
		if i > 0 && r.rows[i-1].scenario == key.scenario && r.rows[i-1].title == title {
			title = ""
		}
		cells := []string{title, key.who, fmt.Sprint(len(r.samples[key]))}
		for m := range metrics {
			cell := ""
			if value, found := r.median(key, m); found {
				cell = m.format(value)
			}
			cells = append(cells, cell)
		}
		share := ""
		theirs, _ := r.median(key, reported)
		if ours, found := r.median(row{key.scenario, key.title, edictName}, reported); found && key.who != edictName {
			share = fmt.Sprintf("%.3f×", ours/theirs)
		}
		fmt.Fprintf(out, "| %s | %s |\n", strings.Join(cells, " | "), share)
	}
}
