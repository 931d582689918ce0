package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	configv1 "github.com/edict/edict/api/config/v1beta1"
)

func (d *demo) profiles() []string { return []string{kyvernoProfile, nativeProfile} }

func (d *demo) applyExample(ctx context.Context) error {
	d.out.note("chart URLs are rewritten to %s", d.charts.URL)
	example := localize(d.example, d.charts.URL, d.kyverno.Version)
	if os.Getenv("KYVERNO_BIN") != "" {
		d.out.note("The policy signed-images is left out, as the real Kyverno would ask servers on the internet.")
		example = strings.Replace(example, "  - kind: ConfigMap\n    name: signed-images\n    namespace: fleet-policies\n", "", 1)
	}
	if err := d.fleet.Hub.Apply(ctx, example); err != nil {
		return err
	}
	var want []string
	for _, m := range d.members {
		want = append(want, m.name)
	}
	slices.Sort(want)
	for _, name := range d.profiles() {
		err := d.waitForProfile(ctx, name, func(profile *configv1.ClusterProfile) error {
			var got []string
			for _, cluster := range profile.Status.MatchingClusters {
				got = append(got, cluster.Name)
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				return fmt.Errorf("ClusterProfile %s selects %v, want %v", name, got, want)
			}
			return nil
		})
		if err != nil {
			return err
		}
		d.out.ok("%-16s selects %s, and not %s", name, strings.Join(want, ", "), unlabelled)
	}
	return nil
}
