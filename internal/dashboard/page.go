package dashboard

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/edict/edict/internal/fleet/overview"
)

// Past these sizes a table gives way to a map of squares.
const tableClusters, tableProfiles, heatClusters = 24, 6, 16

// page is what a template draws.
type page struct {
	// Fleet is what the filter leaves.
	*overview.Fleet
	Title, Tab, Context, Version, Viewer string
	// Filter narrows the clusters, and FilterError says why it cannot be read.
	Filter, FilterError string
	// Missing says why the page has no subject.
	Missing string
	// One of these is set on a page that has a subject.
	OfCluster *clusterPage
	OfProfile *profilePage
	OfPolicy  *policyPage
	OfTime    *pastPage
	OfSearch  *searchPage

	view     View
	scope    overview.Scope
	address  *url.URL
	redirect string
}

func newPage(view View, address *url.URL, tab string) *page {
	p := &page{Title: cmp.Or(tab, "Not found"), Tab: tab, Viewer: view.Viewer, view: view, address: address}
	p.Filter = strings.TrimSpace(p.Param("q"))
	var err error
	if p.scope, err = overview.Filter(view.Snapshot, p.Filter); err != nil {
		p.FilterError = err.Error()
	}
	p.Fleet = overview.Build(view.Snapshot, p.scope)
	return p
}

// Param is a value of the page's query.
func (p *page) Param(name string) string { return p.address.Query().Get(name) }

// link is a path with the filter, and with pairs of further names and values.
func (p *page) link(path string, pairs ...string) string {
	return addressOf(path, url.Values{"q": {p.Filter}}, pairs)
}

// here is this page, from its first sheet, with other values for some names.
func (p *page) here(pairs ...string) string {
	query := p.address.Query()
	query.Del("page")
	return addressOf("/"+strings.TrimLeft(p.address.Path, `/\`), query, pairs)
}

func addressOf(path string, query url.Values, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

type tab struct {
	Name, Path string
	Badge      int
}

// Tabs are the main pages.
func (p *page) Tabs() []tab {
	underWay := slices.DeleteFunc(p.Rollouts(), func(r overview.Rollout) bool { return !r.UnderWay() })
	return []tab{
		{"Fleet", "/", 0}, {"Rollouts", "/rollouts", len(underWay)}, {"Policies", "/policies", 0}, {"Compliance", "/compliance", 0},
		{"Drift", "/drift", len(p.Drifted())}, {"Timeline", "/timeline", 0}, {"DryRun", "/dryrun", len(p.DryRuns())},
	}
}

// Mapped tells whether to draw squares in place of a table.
func (p *page) Mapped() bool {
	switch view := p.Param("view"); {
	case view != "":
		return view == "map"
	case p.Tab == "Compliance":
		return len(p.Clusters) > heatClusters
	}
	return len(p.Clusters) > tableClusters || len(p.Profiles) > tableProfiles
}

// sheet is one page of a long list.
type sheet[T any] struct {
	Items              []T
	First, Last, Total int
	// Previous and Next are links, or empty.
	Previous, Next string
}

func paginate[T any](p *page, items []T, size int) sheet[T] {
	number, _ := strconv.Atoi(p.Param("page"))
	number = max(1, min(number, (len(items)+size-1)/size))
	s := sheet[T]{First: (number-1)*size + 1, Last: min(number*size, len(items)), Total: len(items)}
	if s.Items = items[s.First-1 : s.Last]; number > 1 {
		s.Previous = p.here("page", strconv.Itoa(number-1))
	}
	if s.Last < s.Total {
		s.Next = p.here("page", strconv.Itoa(number+1))
	}
	return s
}

// excerpt is the start of a list that has no sheets.
type excerpt[T any] struct {
	Items []T
	More  int
}

func first[T any](items []T, most int) excerpt[T] {
	return excerpt[T]{items[:min(len(items), most)], max(0, len(items)-most)}
}
