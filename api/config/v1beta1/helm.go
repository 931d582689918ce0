package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HelmChartAction says whether a release should exist.
// +kubebuilder:validation:Enum=Install;Uninstall
type HelmChartAction string

// The chart actions.
const (
	HelmChartActionInstall   HelmChartAction = "Install"
	HelmChartActionUninstall HelmChartAction = "Uninstall"
)

// HelmChart is one release. Every text field is a template.
type HelmChart struct {
	// RepositoryURL is an HTTP(S) repository, an oci:// prefix, or <kind>://<namespace>/<name>/<path> for a Flux source.
	// +kubebuilder:validation:MinLength=1
	RepositoryURL  string `json:"repositoryURL"`
	RepositoryName string `json:"repositoryName,omitempty"`
	// ChartName may start with "<repositoryName>/".
	ChartName string `json:"chartName,omitempty"`
	// ChartVersion is a version or a semver range.
	ChartVersion string `json:"chartVersion,omitempty"`
	// +kubebuilder:validation:MinLength=1
	ReleaseName string `json:"releaseName"`
	// +kubebuilder:validation:MinLength=1
	ReleaseNamespace string `json:"releaseNamespace"`
	// Values is YAML text.
	Values string `json:"values,omitempty"`
	// ValuesFrom overrides values: first the plain sources, then the templated ones.
	ValuesFrom []ValueFrom `json:"valuesFrom,omitempty"`
	// +kubebuilder:default=Install
	HelmChartAction           HelmChartAction            `json:"helmChartAction,omitempty"`
	Options                   *HelmOptions               `json:"options,omitempty"`
	RegistryCredentialsConfig *RegistryCredentialsConfig `json:"registryCredentialsConfig,omitempty"`
	// SignatureVerification asks for a cosign signature, on a chart in an OCI registry.
	SignatureVerification *SignatureVerification `json:"signatureVerification,omitempty"`
	// ProvenanceVerification asks for Helm's signed provenance file.
	ProvenanceVerification *ProvenanceVerification `json:"provenanceVerification,omitempty"`
}

// RegistryCredentialsConfig says how to reach a repository or registry.
type RegistryCredentialsConfig struct {
	// Credentials is a dockerconfigjson Secret, or any Secret with username and password.
	Credentials *corev1.SecretReference `json:"credentials,omitempty"`
	// Key picks the Secret's key that holds the Docker configuration.
	Key string `json:"key,omitempty"`
	// CA is a Secret with the key ca.crt.
	CA                    *corev1.SecretReference `json:"ca,omitempty"`
	InsecureSkipTLSVerify bool                    `json:"insecureSkipTLSVerify,omitempty"`
	PlainHTTP             bool                    `json:"plainHTTP,omitempty"`
}

// SignatureVerification describes a cosign check.
type SignatureVerification struct {
	// +kubebuilder:validation:Enum=PublicKey;Keyless
	Provider string `json:"provider"`
	// SecretRef has the key cosign.pub, for PublicKey.
	SecretRef         *corev1.SecretReference `json:"secretRef,omitempty"`
	MatchOIDCIdentity []OIDCIdentity          `json:"matchOIDCIdentity,omitempty"`
}

// OIDCIdentity is an accepted keyless signer. Both fields are regular expressions, which are not anchored.
type OIDCIdentity struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
}

// ProvenanceVerification describes a check of a chart's provenance file.
type ProvenanceVerification struct {
	// KeyringSecretRef has the key keyring.gpg.
	KeyringSecretRef corev1.SecretReference `json:"keyringSecretRef"`
}

// HelmOptions mirror Helm's flags.
type HelmOptions struct {
	SkipCRDs             bool `json:"skipCRDs,omitempty"`
	SkipSchemaValidation bool `json:"skipSchemaValidation,omitempty"`
	// DisableOpenAPIValidation changes nothing, as with the helm command: an unknown field is a warning either way.
	DisableOpenAPIValidation bool `json:"disableOpenAPIValidation,omitempty"`
	DisableHooks             bool `json:"disableHooks,omitempty"`
	// DependencyUpdate fetches dependencies that the chart's archive lacks.
	DependencyUpdate bool `json:"dependencyUpdate,omitempty"`
	// Wait waits for the release's objects to be ready. Without it only hooks are awaited.
	Wait        bool `json:"wait,omitempty"`
	WaitForJobs bool `json:"waitForJobs,omitempty"`
	// Atomic undoes a failed install or upgrade.
	Atomic bool `json:"atomic,omitempty"`
	// Timeout bounds each wait of a Helm operation. The default is 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern="^(0|([0-9]{1,5}([.][0-9]+)?h|[0-9]{1,7}([.][0-9]+)?(ns|us|µs|ms|s|m)){1,6})$"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// Labels are stored on the release record.
	Labels map[string]string `json:"labels,omitempty"`
	// Description is stored on the release record.
	Description string `json:"description,omitempty"`
	// EnableClientCache changes nothing, as charts are always cached.
	EnableClientCache bool `json:"enableClientCache,omitempty"`
	// PassCredentialsAll sends the credentials to every host that the repository's index names.
	PassCredentialsAll bool `json:"passCredentialsAll,omitempty"`
	// RunTests runs the chart's tests after an install or upgrade.
	RunTests bool `json:"runTests,omitempty"`
	// PostRenderStrategy says whether patches reach hooks: they do, unless it is nohooks.
	// +kubebuilder:validation:Enum=combined;separate;nohooks
	PostRenderStrategy string `json:"postRenderStrategy,omitempty"`

	InstallOptions   HelmInstallOptions   `json:"installOptions,omitzero,omitempty"`
	UpgradeOptions   HelmUpgradeOptions   `json:"upgradeOptions,omitzero,omitempty"`
	UninstallOptions HelmUninstallOptions `json:"uninstallOptions,omitzero,omitempty"`
}

// HelmInstallOptions apply to a first install.
type HelmInstallOptions struct {
	// CreateNamespace is true when absent.
	CreateNamespace *bool `json:"createNamespace,omitempty"`
	// Replace reuses the name of an uninstalled release whose history was kept. It is true when absent.
	Replace      *bool `json:"replace,omitempty"`
	DisableHooks bool  `json:"disableHooks,omitempty"`
	// TakeOwnership claims existing objects that Helm does not own.
	TakeOwnership bool `json:"takeOwnership,omitempty"`
	// RecoverAfterConsecutiveFailures has a release that has never succeeded installed anew, hooks included, after so many failures. Without it each retry is an upgrade.
	// +kubebuilder:validation:Minimum=-2147483648
	// +kubebuilder:validation:Maximum=2147483647
	RecoverAfterConsecutiveFailures *int32 `json:"recoverAfterConsecutiveFailures,omitempty"`
}

// HelmUpgradeOptions apply to upgrades.
type HelmUpgradeOptions struct {
	// Force also removes the fields that others added to an object.
	Force                bool `json:"force,omitempty"`
	ResetValues          bool `json:"resetValues,omitempty"`
	ReuseValues          bool `json:"reuseValues,omitempty"`
	ResetThenReuseValues bool `json:"resetThenReuseValues,omitempty"`
	// MaxHistory is the number of revisions kept: 2 when absent, and 0 for all.
	// +kubebuilder:validation:Minimum=-2147483648
	// +kubebuilder:validation:Maximum=2147483647
	MaxHistory *int32 `json:"maxHistory,omitempty"`
	// UpgradeCRDs applies the chart's crds directory on upgrades too.
	UpgradeCRDs   bool `json:"upgradeCRDs,omitempty"`
	CleanupOnFail bool `json:"cleanupOnFail,omitempty"`
	SubNotes      bool `json:"subNotes,omitempty"`
	DisableHooks  bool `json:"disableHooks,omitempty"`
	TakeOwnership bool `json:"takeOwnership,omitempty"`
	// Recreate is deprecated and has no effect.
	Recreate bool `json:"recreate,omitempty"`
}

// HelmUninstallOptions apply to uninstalls.
type HelmUninstallOptions struct {
	KeepHistory  bool `json:"keepHistory,omitempty"`
	DisableHooks bool `json:"disableHooks,omitempty"`
	// +kubebuilder:validation:Enum=orphan;foreground;background
	DeletionPropagation string `json:"deletionPropagation,omitempty"`
}
