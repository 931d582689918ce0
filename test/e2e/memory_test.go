package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

// resident adds up the resident memory of a process and its children, in MiB. It needs Linux.
func resident(pid string) (total float64) {
	// A process that has just ended has neither file.
	statm, _ := os.ReadFile("/proc/" + pid + "/statm")
	var size, pages int
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			// Between fork and exec, a child shows its parent's memory.
			if name, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.HasPrefix(string(name), "edict-") || strings.Contains(string(name), "\x00apply\x00") {
				total += resident(child)
			}
		}
	}
	return total + float64(pages*os.Getpagesize())/(1<<20)
}

// peakOf samples the hub and its workers while work runs.
func peakOf(ctx context.Context, work func()) float64 {
	return peakOfProcess(ctx, suite.hub.PID(), 5*time.Millisecond, work)
}

func peakOfProcess(ctx context.Context, pid int, every time.Duration, work func()) float64 {
	ctx, stop := context.WithCancel(ctx)
	peak := make(chan float64, 1)
	go func() {
		highest := 0.0
		for tick := time.Tick(every); highest == 0 || ctx.Err() == nil; <-tick {
			highest = max(highest, resident(strconv.Itoa(pid)))
		}
		peak <- highest
	}()
	work()
	stop()
	return <-peak
}

// awaitRefusals waits for each cluster's in turn, in whatever order they come.
func (p profile) awaitRefusals(fleet []*managed, cause string) {
	for left := slices.Clone(fleet); len(left) > 0; {
		p.w.eventually(func() error {
			before := len(left)
			if left = slices.DeleteFunc(left, func(m *managed) bool {
				conditions, err := p.w.hub.field(p.summary(m), "/status/conditions")
				return err == nil && p.w.contains(conditions, edictv1.ReasonInvalidInput, cause) == nil
			}); len(left) == before {
				return fmt.Errorf("%s is not refused on %d clusters", p.name, before)
			}
			return nil
		})
	}
}

// Not parallel: it measures the hub. Each cluster's input differs, so that no refusal is shared.
func TestMemoryUnderGreedyInput(t *testing.T) {
	onRequest(t)
	w := newWorld(t)
	repository := w.charts()
	var fleet []*managed
	for i := range 50 {
		fleet = append(fleet, w.register("c"+strconv.Itoa(i), i%2))
	}
	const hoard = `{{ $all := list }}{{ range until 1000 }}{{ $all = append $all (repeat 10000000 "x") }}{{ end }}`
	chartOf := func(name, template string) string {
		w.must(repository.PublishFiles(name, "1.0.0", w.templates(template)))
		// The registrations share two API servers, so each needs a release of its own.
		return "helmCharts:\n" + strings.Replace(chart(repository.URL, name, "1.0.0", ""), "releaseName: "+name, "releaseName: '"+name+"-{{ .Cluster.metadata.name }}'", 1)
	}
	templateOf := func(name string) string {
		w.source(name, templated, "a", "# "+name+" {{ .Cluster.metadata.name }}"+hoard)
		return refs(name)
	}
	for _, round := range []struct {
		name  string
		limit float64
		specs []string
	}{
		{"nothing", 1024, nil},
		{"a chart", 1024, []string{chartOf("a", hoard)}},
		{"a template", 1024, []string{templateOf("a")}},
		// The limit is that of the hub's own chart.
		{"a template and two charts", 3072, []string{templateOf("b"), chartOf("b", hoard), chartOf("c", hoard)}},
	} {
		var profiles []profile
		peak := peakOf(t.Context(), func() {
			for i, spec := range round.specs {
				profiles = append(profiles, w.profile(strconv.Itoa(i), spec))
			}
			for _, p := range profiles {
				p.awaitRefusals(fleet, "MiB")
			}
		})
		if t.Logf("%s: %.0f MiB", round.name, peak); peak >= round.limit {
			t.Errorf("that is over %.0f MiB", round.limit)
		}
		for _, p := range profiles {
			p.remove()
		}
	}
}

func TestAChartThatLoopsIsStoppedAtItsLimit(t *testing.T) {
	onRequest(t)
	t.Parallel()
	w := newWorld(t)
	c, repository := w.register("c", 0), w.charts()
	w.must(repository.PublishFiles("endless", "1.0.0", w.templates("{{ range 1000000 }}{{ range 1000000 }}{{ end }}{{ end }}")))
	p := w.profile("p", "helmCharts:\n"+chart(repository.URL, "endless", "1.0.0", ""))
	// The limit is on processor time, which a busy machine stretches past any patience.
	for w.hub.check(p.summary(c), "/status/conditions/0/reason", edictv1.ReasonInvalidInput) != nil {
		c.idle(2)
	}
	p.await(edictv1.ReasonInvalidInput, "chart endless took more than the limit of 15s")
	p.remove()
}

func onRequest(t *testing.T) {
	if os.Getenv("GREEDY") == "" {
		t.Skip("it keeps the machine busy; set GREEDY=1")
	}
}
