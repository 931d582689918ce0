package helm

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	edictobject "github.com/edict/edict/internal/kube/object"
)

// Object is an object of a chart, in the namespace that it has in the cluster.
type Object struct {
	edictobject.Key
	Version string
}

// Change is a release's next revision, rendered and checked, with nothing written yet. Sync takes it once.
type Change struct {
	// Action is None, Install, UpdateValues or Upgrade.
	Action configv1.ReportAction
	// Found is the state that it starts from.
	Found      State
	OldVersion string
	// AppVersion is that of the chart which the release will have.
	AppVersion string
	Downgrade  bool
	// OldValues and NewValues are the user-supplied ones.
	OldValues, NewValues map[string]any
	// Objects are those of the new manifest, and Former those that earlier revisions may have left.
	Objects, Former []Object
	// Foreign are the Objects that exist and are not the release's.
	Foreign []Object

	release Release
	session *session
	// plan is nil if no revision is needed.
	plan *plan
}

// Prepare only reads. It accepts kinds that the cluster lacks, since another chart may be about to bring them.
func (c *Client) Prepare(ctx context.Context, r Release) (*Change, error) {
	if err := r.validate(); err != nil {
		return nil, err
	}
	s, err := c.open(ctx, r.Namespace, r.Name)
	if err != nil {
		return nil, err
	}
	s.sensitive = r.Sensitive
	change := &Change{Action: configv1.ActionNone, Found: s.history.newest().state(), release: r, session: s}
	before, err := s.readPrevious(ctx)
	if err != nil {
		return nil, err
	}
	if before.good != nil {
		change.OldVersion, change.OldValues, change.AppVersion = before.good.Chart.Metadata.Version, before.good.Config, before.good.Chart.AppVersion()
	}
	if adopt, err := s.adoptable(&r, before); err != nil {
		return nil, err
	} else if adopt || s.upToDate(&r) {
		return change, change.describeUnchanged(ctx, before)
	}
	if change.Found.Status == string(release.StatusUninstalling) {
		s.history, before.good, before.failedFirst = nil, nil, false // Sync finishes that, and starts afresh
	}
	if change.plan, err = s.plan(ctx, &r, before); err != nil {
		return nil, err
	}
	change.describe()
	return change, nil
}

func (c *Change) describeUnchanged(ctx context.Context, before *previous) error {
	if err := c.session.discover(ctx); err != nil {
		return err
	}
	objects, err := c.session.locateFormer(before.objects)
	for _, o := range objects {
		c.Objects = append(c.Objects, o.at.object())
	}
	c.Former, c.NewValues = c.Objects, c.OldValues
	return err
}

func (c *Change) describe() {
	p := c.plan
	c.NewValues, c.Downgrade, c.AppVersion = p.release.Config, isOlder(c.release.Version, c.OldVersion), p.release.Chart.AppVersion()
	sameValues := len(c.OldValues)+len(c.NewValues) == 0 || reflect.DeepEqual(c.OldValues, c.NewValues)
	switch {
	case p.install:
		c.Action = configv1.ActionInstall
	case p.previous.good != nil && sameChart(&c.release, p.previous.good) && !sameValues:
		c.Action = configv1.ActionUpdateValues
	default:
		c.Action = configv1.ActionUpgrade
	}
	for _, t := range p.targets {
		if c.Objects = append(c.Objects, t.at.object()); t.old != nil {
			c.Former = append(c.Former, t.old.at.object())
		}
		if t.foreign {
			c.Foreign = append(c.Foreign, t.at.object())
		}
	}
	for _, o := range p.unlocated {
		// Its scope is unknown, so it is listed in both. Either keeps what it names from being deleted.
		for _, namespaced := range []bool{true, false} {
			c.Objects = append(c.Objects, c.session.addressOf(o, mapping{resource: o.gvk().GroupVersion().WithResource(""), namespaced: namespaced}).object())
		}
	}
	for _, o := range p.obsolete {
		c.Former = append(c.Former, o.at.object())
	}
}

// Sensitive tells whether a Secret may have shaped the revision, as one of its inputs or through lookup.
func (c *Change) Sensitive() bool { return c.session.sensitive }

// Bodies decodes what the change would write, starting with the crds directory.
func (c *Change) Bodies() ([]map[string]any, error) {
	if c.plan == nil {
		return nil, nil
	}
	var crds []*object
	for _, t := range c.plan.crds {
		crds = append(crds, t.object)
	}
	unmarked, err := appendDecoded(nil, crds)
	if err != nil {
		return nil, err
	}
	marked, err := c.session.stamped(c.plan.objects)
	return append(unmarked, marked...), err
}

// Refusal is the error for the first foreign object that is not among those which the release may take.
func (c *Change) Refusal(take []edictobject.Key) error {
	if c.plan == nil {
		return nil
	}
	for _, t := range c.plan.targets {
		if t.foreign && !slices.Contains(take, t.at.object().Key) {
			return fmt.Errorf("%s: %w", t.at.identity, errNotOurs(t.live))
		}
	}
	return nil
}
