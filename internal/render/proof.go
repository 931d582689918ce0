package render

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/deploy/helm"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/problem"
)

// loadProof refuses a check that the chart's source cannot have, which would otherwise pass unchecked.
func (j *job) loadProof(where location, chart *configv1.HelmChart, into *helm.Source) (err error) {
	if check := chart.ProvenanceVerification; check != nil {
		where := where.below("provenanceVerification")
		if into.Local != nil {
			return where.problem(problem.Invalid, "a chart from a Flux source has no provenance file; remove this, and have Flux verify the source")
		} else if into.Proof.Keyring, err = j.keyOf(where.below("keyringSecretRef"), &check.KeyringSecretRef, "keyring.gpg"); err != nil {
			return err
		}
	}
	check, signer := chart.SignatureVerification, &into.Proof.Signer
	switch where = where.below("signatureVerification"); {
	case check == nil:
		return nil
	case into.Local != nil || !strings.HasPrefix(into.RepositoryURL, "oci://"):
		return where.problem(problem.Invalid, "only a chart in an oci:// repository has a cosign signature; use provenanceVerification, or have Flux verify its source")
	case check.Provider == "Keyless":
		signer.Identities = object.JSON(check.MatchOIDCIdentity)
	case check.SecretRef == nil:
		return where.problem(problem.Invalid, "the provider PublicKey needs secretRef")
	default:
		if signer.PublicKey, err = j.keyOf(where.below("secretRef"), check.SecretRef, "cosign.pub"); err != nil {
			return err
		}
	}
	if err := signer.Validate(); err != nil {
		return where.problem(problem.Invalid, "%v", err)
	}
	return nil
}

func (j *job) keyOf(where location, ref *corev1.SecretReference, key string) (string, error) {
	values, name, err := j.credentials(where, ref)
	if err == nil && values[key] == "" {
		err = where.problem(problem.Invalid, "Secret %s has no key %s; add it", name, key)
	}
	return values[key], err
}
