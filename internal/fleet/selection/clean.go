package selection

import (
	"errors"
	"strconv"
	"strings"
	"time"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/problem"
)

// Span reads a Go duration, or a number of days.
func Span(text string) (time.Duration, error) {
	span, err := time.ParseDuration(text)
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		span = time.Duration(count) * 24 * time.Hour
	}
	if err != nil || span < 0 {
		return 0, errors.New("write a span such as 90m, 24h or 7d")
	}
	return span, nil
}

// EnforceWhenClean is zero without the annotation.
func EnforceWhenClean(profile *configv1.ClusterProfile) (time.Duration, *problem.Problem) {
	text, set := profile.Annotations[edictv1.EnforceWhenCleanAnnotation]
	invalid := func(format string, args ...any) (time.Duration, *problem.Problem) {
		return 0, problem.New(problem.Invalid, "the annotation "+edictv1.EnforceWhenCleanAnnotation+format, args...).At(problem.Annotation(edictv1.EnforceWhenCleanAnnotation).Place)
	}
	switch span, err := Span(strings.TrimSpace(text)); {
	case !set:
		return 0, nil
	case err != nil || span == 0:
		return invalid(" is %q; write a span above zero, such as 72h or 7d", problem.Cut(text, 100))
	case profile.Spec.SyncMode == configv1.SyncModeOneTime:
		return invalid(" has the hub deploy a second time, which syncMode OneTime never does; choose another mode")
	default:
		return span, nil
	}
}
