package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/edict/edict/test/sandbox"
)

// usage is zero where there is no /proc.
type usage struct {
	cpu time.Duration
	// peakMiB is the highest resident size. ownMiB is that without the mapped program, which the kernel can drop and share.
	peakMiB, ownMiB float64
}

// usageOf is the time of some processes, and the memory of the largest.
func usageOf(pids ...int) (u usage) {
	for _, pid := range pids {
		read := func(file, after string) []string {
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
			_, rest, _ := strings.Cut(string(text), after)
			return strings.Fields(rest)
		}
		stat, status, mapped := read("stat", ") "), read("status", "VmHWM:"), read("status", "RssFile:")
		if len(stat) < 15 || len(status) == 0 || len(mapped) == 0 {
			return usage{}
		}
		// User and system time, its own and its children's, in hundredths of a second.
		for _, field := range stat[11:15] {
			ticks, _ := strconv.Atoi(field)
			u.cpu += time.Duration(ticks) * 10 * time.Millisecond
		}
		peakKiB, _ := strconv.ParseFloat(status[0], 64)
		mappedKiB, _ := strconv.ParseFloat(mapped[0], 64)
		u.peakMiB, u.ownMiB = max(u.peakMiB, peakKiB/1024), max(u.ownMiB, (peakKiB-mappedKiB)/1024)
	}
	return u
}

// usage is that of all its processes so far. It is zero for no hub.
func (h *hub) usage() usage {
	if h == nil {
		return usage{}
	}
	var pids []int
	for _, process := range h.processes {
		pids = append(pids, process.PID())
	}
	u := usageOf(pids...)
	u.cpu += h.spent
	return u
}

// serversTime is the CPU time of some API servers.
func serversTime(servers ...*sandbox.Cluster) (sum time.Duration) {
	for _, server := range servers {
		sum += usageOf(server.PID()).cpu
	}
	return sum
}
