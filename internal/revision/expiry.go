package revision

import (
	"fmt"
	"slices"
	"strings"
	"time"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/policyengine"
	"github.com/edict/edict/internal/problem"
)

// ExpiryOf gives the time at which a manifest is to be withdrawn, which is zero if it names none.
func ExpiryOf(body map[string]any) (time.Time, error) {
	text, expires := object.Wrap(body).GetAnnotations()[edictv1.ExpiresAnnotation]
	if !expires {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, strings.TrimSpace(text))
	if err != nil {
		at, err = time.Parse(time.DateOnly, strings.TrimSpace(text))
	}
	if err != nil || at.IsZero() {
		return time.Time{}, fmt.Errorf(`the annotation %s is %q; write a date such as "2030-01-31", or a time such as "2030-01-31T18:00:00Z"`, edictv1.ExpiresAnnotation, problem.Cut(text, 100))
	}
	if at = at.UTC().Truncate(time.Second); policyengine.Action(body) != policyengine.Exempts {
		return at, nil
	} else if own := policyengine.ReadException(body).ExpiresAt; !own.IsZero() && !own.Truncate(time.Second).Equal(at) {
		return time.Time{}, fmt.Errorf("the annotation %s says %s, and spec.expiresAt %s; give both the same time", edictv1.ExpiresAnnotation, at.Format(time.RFC3339), own.UTC().Format(time.RFC3339))
	}
	return at, nil
}

// Expires is zero for an object that does not.
func (o *Object) Expires() time.Time {
	if !strings.Contains(o.JSON, edictv1.ExpiresAnnotation) {
		return time.Time{}
	}
	// NewObject has refused one that cannot be read.
	at, _ := ExpiryOf(o.Body())
	return at
}

// Passed tells whether an expiry has come.
func Passed(expiry, now time.Time) bool { return !expiry.IsZero() && !now.Before(expiry) }

// Unexpired gives the objects that are still wanted. They stay in the Revision, so that an expiry is no change and waits for no rollout.
func Unexpired(objects []*Object, now time.Time) []*Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o *Object) bool { return Passed(o.Expires(), now) })
}
