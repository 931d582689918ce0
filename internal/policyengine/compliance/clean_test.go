package compliance

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
)

func TestTheWaitForCleanReports(t *testing.T) {
	// Each letter is a look, ten minutes after the last. A dot is none, as while the hub is down.
	for looks, want := range map[string]int{
		"cccccccccccccccccccccccccccccccccccc":       30,
		"ccccvcccccccccccccccccccccccccccccccccccc":  35,
		"cccc.ccccccccccccccccccccccccccccccc":       30,
		"cccc........cccccccccccccccccccccccccccccc": 40,
		"ccccnnnnnnnncccccccccccccccccccccccccccccc": 40,
		"ccccEccccccccccccccccccccccccccccccccccccc": 35,
		"ccccccccccccccccccccccccccccccppssnnc":      38,
		strings.Repeat("s", 50):                      -1,
		strings.Repeat("p", 50):                      -1,
		strings.Repeat("u", 50):                      -1,
	} {
		var clock configv1.AwaitedPolicy
		got, version := -1, "1"
		for i, look := range looks + strings.Repeat(looks[len(looks)-1:], 5) {
			now := time.Unix(1e9, 0).Add(time.Duration(i) * 10 * time.Minute)
			f := Forecast{State: edictv1.Compliant, OldestResultAt: &metav1.Time{Time: now.Add(-time.Minute)}}
			switch look {
			case '.':
				continue
			case 'v':
				f.State, f.Violations = edictv1.Violating, []edictv1.Violation{{Kind: "Job", Name: "a"}}
			case 'n':
				f.State = edictv1.ComplianceNoData
			case 'p':
				f.State = edictv1.ComplianceIncomplete
			case 's':
				f.OldestResultAt.Time = now.Add(-MaxResultAge - time.Second)
			case 'u':
				f.OldestResultAt = nil
			case 'E':
				version = "2"
			}
			if clean, _ := Wait(5*time.Hour).Observe(&clock, version, f, now); clean && got < 0 {
				got = i
			}
		}
		if got != want {
			t.Errorf("%s enforces at look %d, want %d", looks, got, want)
		}
	}
}
