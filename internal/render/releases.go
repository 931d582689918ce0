package render

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/revision"
	"github.com/edict/edict/templates"
)

const maxReleaseName = 53

func (j *job) renderReleases() {
	named := map[object.Key]int{}
	for i := range j.Spec.HelmCharts {
		where := inField("spec.helmCharts[%d]", i)
		r := &revision.Release{}
		err := j.renderRelease(where, j.Spec.HelmCharts[i].DeepCopy(), r)
		if first, twice := named[r.Key()]; twice && r.Name != "" {
			err = where.problem(problem.Invalid, "%s is named by spec.helmCharts[%d] too; remove one", r.Key(), first)
			r = &revision.Release{}
		}
		if err != nil {
			r.Problem = j.problem(err)
		}
		r.Field, named[r.Key()] = where.String(), i
		j.desired.Releases = append(j.desired.Releases, r)
	}
}

// field is a text field that is rendered in place.
type field struct {
	name  string
	value *string
}

// expandFields uses the stable rendering, as a name that varied would never settle.
func (j *job) expandFields(where location, fields ...field) error {
	for _, f := range fields {
		rendered, err := j.expand(where.below(f.name), *f.value, templates.Delimiters{}, false)
		if err != nil {
			// The names of the Name context work here as in every other reference.
			name, nameErr := j.name(where, *f.value)
			if nameErr != nil {
				return err
			}
			rendered.stable = name
		}
		*f.value = strings.TrimSpace(rendered.stable)
	}
	return nil
}

func (j *job) renderRelease(where location, chart *configv1.HelmChart, r *revision.Release) error {
	if err := j.expandFields(where, field{"releaseName", &chart.ReleaseName}, field{"releaseNamespace", &chart.ReleaseNamespace}); err != nil {
		return err
	}
	if len(chart.ReleaseName) > maxReleaseName || len(validation.IsDNS1123Subdomain(chart.ReleaseName))+len(validation.IsDNS1123Label(chart.ReleaseNamespace)) > 0 {
		return where.problem(problem.Invalid, "release %q in namespace %q is not a valid name; use lowercase letters, digits and dashes, at most %d for the release", chart.ReleaseName, chart.ReleaseNamespace, maxReleaseName)
	}
	r.Namespace, r.Name = chart.ReleaseNamespace, chart.ReleaseName
	if chart.Options != nil {
		r.Options = *chart.Options
	}
	if r.Absent = chart.HelmChartAction == configv1.HelmChartActionUninstall; r.Absent {
		return nil
	}
	if err := j.renderChart(where, chart, r); err != nil {
		return err
	}
	values, err := j.renderValues(where, chart, r)
	if err != nil {
		return err
	}
	edits := j.desired.Edits
	r.Sensitive = r.Sensitive || edits.Sensitive()
	// Options that only steer an action, such as wait or timeout, make no new revision.
	r.Inputs = object.Digest(strings.TrimRight(r.Chart.RepositoryURL, "/"), r.Chart.ChartName, values, edits.Stable,
		object.JSON(r.Options.Labels), r.Options.Description, strconv.FormatBool(r.Options.UpgradeOptions.UpgradeCRDs))
	if r.Chart.Local != nil {
		r.Inputs = object.Digest(r.Inputs, r.Chart.Local.Digest)
	}
	return nil
}

func (j *job) renderChart(where location, chart *configv1.HelmChart, r *revision.Release) error {
	if err := j.expandFields(where, field{"repositoryURL", &chart.RepositoryURL}, field{"repositoryName", &chart.RepositoryName},
		field{"chartName", &chart.ChartName}, field{"chartVersion", &chart.ChartVersion}, field{"options.description", &r.Options.Description}); err != nil {
		return err
	}
	for key, value := range r.Options.Labels {
		if err := j.expandFields(where, field{"options.labels", &value}); err != nil {
			return err
		}
		r.Options.Labels[key] = value
	}
	r.RepositoryName = chart.RepositoryName
	r.Chart = helm.Source{
		RepositoryURL: chart.RepositoryURL, ChartName: strings.TrimPrefix(chart.ChartName, chart.RepositoryName+"/"), Version: chart.ChartVersion,
		PassCredentialsAll: r.Options.PassCredentialsAll, DependencyUpdate: r.Options.DependencyUpdate,
	}
	if err := j.loadFluxChart(where, &r.Chart); err != nil {
		return err
	}
	if r.Chart.ChartName == "" || r.Chart.Version == "" {
		return where.problem(problem.Invalid, "set chartName and chartVersion")
	}
	if err := j.loadProof(where, chart, &r.Chart); err != nil || chart.RegistryCredentialsConfig == nil {
		return err
	}
	return j.loadCredentials(where.below("registryCredentialsConfig"), chart.RegistryCredentialsConfig, &r.Chart)
}

func (j *job) loadCredentials(where location, config *configv1.RegistryCredentialsConfig, into *helm.Source) error {
	into.InsecureSkipTLSVerify, into.PlainHTTP = config.InsecureSkipTLSVerify, config.PlainHTTP
	if config.CA != nil {
		values, ref, err := j.credentials(where.below("ca"), config.CA)
		if err != nil {
			return err
		}
		if into.CA = values["ca.crt"]; into.CA == "" {
			return where.below("ca").problem(problem.Invalid, "Secret %s has no key ca.crt; add it", ref)
		}
	}
	if config.Credentials == nil {
		return nil
	}
	values, ref, err := j.credentials(where.below("credentials"), config.Credentials)
	if err != nil {
		return err
	}
	if err := j.expandFields(where, field{"key", &config.Key}); err != nil {
		return err
	}
	key := cmp.Or(config.Key, corev1.DockerConfigJsonKey)
	if keys := slices.Collect(maps.Keys(values)); config.Key == "" && len(keys) == 1 && strings.Contains(values[keys[0]], `"auths"`) {
		key = keys[0]
	}
	if into.DockerConfig = values[key]; into.DockerConfig == "" {
		into.Username, into.Password = oneLine(values["username"]), oneLine(values["password"])
		if into.Password == "" {
			return where.below("credentials").problem(problem.Invalid, "Secret %s has neither the key %s nor username and password; add them", ref, key)
		}
	}
	return nil
}

func (j *job) credentials(where location, ref *corev1.SecretReference) (map[string]string, types.NamespacedName, error) {
	if err := j.expandFields(where, field{"name", &ref.Name}, field{"namespace", &ref.Namespace}); err != nil {
		return nil, types.NamespacedName{}, err
	}
	name, err := j.reference(where, ref.Namespace, ref.Name)
	if err != nil {
		return nil, name, err
	}
	values, err := j.secret(where, name)
	return values, name, err
}

// renderValues merges values, then plain valuesFrom, then templated ones. It gives their stable text.
func (j *job) renderValues(where location, chart *configv1.HelmChart, r *revision.Release) (string, error) {
	plain, templated, err := j.loadValuesFrom(where, chart.ValuesFrom)
	if err != nil {
		return "", err
	}
	r.Values = map[string]any{}
	stable := map[string]any{}
	merge := func(where location, value text, ofSecret bool) error {
		if err := value.wellFormed(where); err != nil {
			return err
		}
		layer, err := templates.DecodeValues(value.value)
		if err != nil {
			return where.invalid(err, value)
		}
		if value.sensitive {
			r.Sensitive, j.desired.Redactor = true, j.desired.Redactor.WithLeaves(layer)
			r.Secret = append(r.Secret, revision.SecretLeaves(layer, func(leaf string) bool { return ofSecret || j.holdsSecret(leaf) })...)
		}
		r.Values = helm.MergeValues(r.Values, layer)
		if value.volatile() {
			r.Generated = true
			layer = map[string]any{where.String(): value.stable}
		}
		stable = helm.MergeValues(stable, layer)
		return nil
	}
	inline, err := j.expand(where.below("values"), chart.Values, templates.Delimiters{}, false)
	if err == nil {
		err = merge(where.below("values"), inline, false)
	}
	if err != nil {
		return "", err
	}
	for _, c := range slices.Concat(plain, templated) {
		for _, key := range c.keys() {
			value, err := j.value(c, key)
			if err == nil {
				err = merge(c.where(key), value, c.sensitive())
			}
			if err != nil {
				return "", err
			}
		}
	}
	return object.JSON(stable), nil
}
