package signature

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/edict/edict/internal/download"
)

const (
	bundleType = "application/vnd.dev.sigstore.bundle.v0.3+json"
	// signPredicate tells a signature from another statement by the same signer, such as a scan that failed.
	signPredicate = "https://sigstore.dev/cosign/sign/v1"
	// maxSignatures and maxSignatureBytes bound what a registry can have the hub read.
	maxSignatures, maxSignatureBytes = 50, 1 << 20
)

// candidate is one signature, and the digest that it has to sign.
type candidate struct {
	bundle []byte
	signs  digest.Digest
}

// Check passes if the signer has signed that very manifest: in a bundle that refers to it, or under cosign's older tag.
func (c *Cosign) Check(ctx context.Context, registry *remote.Repository, manifest digest.Digest, signer Signer) error {
	verifier, who, err := c.verifier(ctx, signer)
	if err != nil {
		return err
	}
	var refusal error
	for _, find := range []func(context.Context, *remote.Repository, digest.Digest) ([]candidate, error){referring, tagged} {
		found, err := find(ctx, registry, manifest)
		if err != nil && !errors.Is(err, errdef.ErrNotFound) {
			refusal = cmp.Or(refusal, fmt.Errorf("its signatures cannot be read: %w", err))
		}
		for _, one := range found {
			if err = one.check(verifier, who); err == nil {
				return nil
			}
			refusal = cmp.Or(refusal, fmt.Errorf("no signature of %s is by that signer: %w", manifest, err))
		}
	}
	return cmp.Or(refusal, fmt.Errorf("%s is not signed", manifest))
}

func (one candidate) check(verifier *verify.Verifier, who []verify.PolicyOption) error {
	var signed bundle.Bundle
	sum, err := hex.DecodeString(one.signs.Encoded())
	if err = cmp.Or(err, signed.UnmarshalJSON(one.bundle)); err != nil {
		return err
	}
	result, err := verifier.Verify(&signed, verify.NewPolicy(verify.WithArtifactDigest(one.signs.Algorithm().String(), sum), who...))
	if err == nil && result.Statement != nil && result.Statement.PredicateType != signPredicate {
		return fmt.Errorf("it is an attestation of the type %.200q", result.Statement.PredicateType)
	}
	return err
}

func eachLayer(ctx context.Context, registry *remote.Repository, reference string, visit func(ocispec.Descriptor, []byte)) error {
	manifest, _, err := download.Manifest(ctx, registry, reference)
	for _, layer := range manifest.Layers[max(0, len(manifest.Layers)-maxSignatures):] {
		if layer.Size > maxSignatureBytes {
			continue
		}
		body, err := content.FetchAll(ctx, registry.Blobs(), layer)
		if err != nil {
			return err
		}
		visit(layer, body)
	}
	return err
}

func referring(ctx context.Context, registry *remote.Repository, manifest digest.Digest) (found []candidate, _ error) {
	read := 0
	err := registry.Referrers(ctx, ocispec.Descriptor{Digest: manifest}, "", func(referrers []ocispec.Descriptor) error {
		for _, referrer := range referrers {
			if read++; read > maxSignatures {
				return fmt.Errorf("more than %d artifacts refer to it", maxSignatures)
			}
			if err := eachLayer(ctx, registry, referrer.Digest.String(), func(layer ocispec.Descriptor, body []byte) {
				if layer.MediaType == bundleType {
					found = append(found, candidate{body, manifest})
				}
				found = appendPayload(found, manifest, layer, body)
			}); err != nil {
				return err
			}
		}
		return nil
	})
	return found, err
}

func tagged(ctx context.Context, registry *remote.Repository, manifest digest.Digest) (found []candidate, _ error) {
	err := eachLayer(ctx, registry, strings.Replace(manifest.String(), ":", "-", 1)+".sig", func(layer ocispec.Descriptor, body []byte) {
		found = appendPayload(found, manifest, layer, body)
	})
	return found, err
}

// appendPayload takes cosign's older form, if it names that manifest. Its parts are put into a bundle, so that one verifier serves both.
func appendPayload(found []candidate, manifest digest.Digest, layer ocispec.Descriptor, payload []byte) []candidate {
	var (
		claim struct {
			Critical struct {
				Image struct {
					Digest digest.Digest `json:"docker-manifest-digest"`
				}
			}
		}
		logged struct {
			SignedEntryTimestamp string
			Payload              struct {
				Body, LogID              string
				IntegratedTime, LogIndex int64
			}
		}
	)
	if json.Unmarshal(payload, &claim) != nil || claim.Critical.Image.Digest != manifest {
		return found
	}
	type fields = map[string]any
	material, sum := fields{"publicKey": fields{}}, sha256.Sum256(payload)
	if certificate, _ := pem.Decode([]byte(layer.Annotations["dev.sigstore.cosign/certificate"])); certificate != nil {
		material = fields{"x509CertificateChain": fields{"certificates": []fields{{"rawBytes": certificate.Bytes}}}}
	}
	if json.Unmarshal([]byte(layer.Annotations["dev.sigstore.cosign/bundle"]), &logged) == nil {
		// What cannot be read fails the check.
		log, _ := hex.DecodeString(logged.Payload.LogID)
		material["tlogEntries"] = []fields{{
			"logIndex": logged.Payload.LogIndex, "logId": fields{"keyId": log}, "integratedTime": logged.Payload.IntegratedTime, "canonicalizedBody": logged.Payload.Body,
			"kindVersion": fields{"kind": "hashedrekord", "version": "0.0.1"}, "inclusionPromise": fields{"signedEntryTimestamp": logged.SignedEntryTimestamp},
		}}
	}
	text, _ := json.Marshal(fields{
		"mediaType": "application/vnd.dev.sigstore.bundle+json;version=0.1", "verificationMaterial": material,
		"messageSignature": fields{"messageDigest": fields{"algorithm": "SHA2_256", "digest": sum[:]}, "signature": layer.Annotations["dev.cosignproject.cosign/signature"]},
	})
	return append(found, candidate{text, digest.FromBytes(payload)})
}
