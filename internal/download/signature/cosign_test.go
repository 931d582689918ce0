package signature

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/edict/edict/internal/kube/object"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// TestKeyless plays Fulcio and Rekor: a certificate of ten minutes that has long expired, and a log's word of when it was used.
func TestKeyless(t *testing.T) {
	type fields = map[string]any
	newKey := func() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }
	sign := func(key *ecdsa.PrivateKey, text string) []byte {
		sum := sha256.Sum256([]byte(text))
		return must(ecdsa.SignASN1(rand.Reader, key, sum[:]))
	}
	caKey, logKey, key, then := newKey(), newKey(), newKey(), time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	ca := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "ca"}, NotBefore: then, NotAfter: then.AddDate(1, 0, 0), IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber: big.NewInt(2), NotBefore: then, NotAfter: then.Add(10 * time.Minute), EmailAddresses: []string{"release@example.com"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 1}, Value: []byte("https://login.example.com")}},
	}, ca, key.Public(), caKey))})
	logPublic := must(x509.MarshalPKIXPublicKey(logKey.Public()))
	logID, always, file := sha256.Sum256(logPublic), fields{"start": then}, filepath.Join(t.TempDir(), "root.json")
	t.Setenv(TrustedRootVariable, file)
	if err := os.WriteFile(file, []byte(object.JSON(fields{
		"mediaType":              "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
		"tlogs":                  []fields{{"baseUrl": "https://log.example.com", "hashAlgorithm": "SHA2_256", "logId": fields{"keyId": logID[:]}, "publicKey": fields{"rawBytes": logPublic, "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": always}}},
		"certificateAuthorities": []fields{{"validFor": always, "certChain": fields{"certificates": []fields{{"rawBytes": must(x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey))}}}}},
	})), 0o600); err != nil {
		t.Fatal(err)
	}

	manifest := digest.FromString("a chart")
	payload := fmt.Sprintf(`{"critical": {"image": {"docker-manifest-digest": %q}}}`, manifest)
	signature := sign(key, payload)
	entry := object.JSON(fields{"apiVersion": "0.0.1", "kind": "hashedrekord", "spec": fields{
		"data": fields{"hash": fields{"algorithm": "sha256", "value": digest.FromString(payload).Encoded()}}, "signature": fields{"content": signature, "publicKey": fields{"content": certificate}},
	}})
	const ours = `[{"issuer": "^https://login.example.com$", "subject": "^nobody$"}, {"issuer": "^https://login.example.com$", "subject": "@example.com$"}]`
	for name, c := range map[string]struct {
		identities string
		logKey     *ecdsa.PrivateKey
		after      time.Duration
		refusal    string
	}{
		"one of the identities": {ours, logKey, time.Minute, ""},
		"another subject":       {`[{"issuer": ".*", "subject": "@example.org$"}]`, logKey, time.Minute, "identity"},
		"another issuer":        {`[{"issuer": "github", "subject": ".*"}]`, logKey, time.Minute, "identity"},
		"another log":           {ours, newKey(), time.Minute, "log"},
		"logged too late":       {ours, logKey, time.Hour, "certificate"},
	} {
		logged := fields{"body": []byte(entry), "integratedTime": then.Add(c.after).Unix(), "logID": fmt.Sprintf("%x", logID), "logIndex": 7}
		found := appendPayload(nil, manifest, ocispec.Descriptor{Annotations: map[string]string{
			"dev.cosignproject.cosign/signature": base64.StdEncoding.EncodeToString(signature), "dev.sigstore.cosign/certificate": string(certificate),
			"dev.sigstore.cosign/bundle": object.JSON(fields{"SignedEntryTimestamp": sign(c.logKey, object.JSON(logged)), "Payload": logged}),
		}}, []byte(payload))
		verifier, who, err := NewCosign().verifier(t.Context(), Signer{Identities: c.identities})
		if err != nil || len(found) != 1 {
			t.Fatalf("%s: %d signatures, %v", name, len(found), err)
		}
		if err := found[0].check(verifier, who); (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}
