package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/edict/edict/test/sandbox"
)

// requestKinds counts requests by their cluster, verb, resource and answer.
type requestKinds map[string]int

func (k requestKinds) add(cluster string, e sandbox.AuditEvent) {
	path, _, _ := strings.Cut(e.RequestURI, "?")
	k[fmt.Sprintf("%s %s %s %d", cluster, e.Verb, cmp.Or(e.ObjectRef.Resource, path), e.ResponseStatus.Code)]++
}

func (k requestKinds) print(out io.Writer) {
	for _, kind := range slices.SortedFunc(maps.Keys(k), func(a, b string) int { return cmp.Or(k[b]-k[a], strings.Compare(a, b)) }) {
		fmt.Fprintf(out, "  %6d %s\n", k[kind], kind)
	}
}
