package signature

import (
	"cmp"
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tuf"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	"github.com/edict/edict/internal/cache"
)

// TrustedRootVariable names a file that takes the place of public Sigstore's trusted_root.json.
const TrustedRootVariable = "EDICT_SIGSTORE_TRUSTED_ROOT"

// Signer has one of its fields. It is comparable, so that what one signer was asked for never serves another.
type Signer struct {
	// PublicKey is PEM.
	PublicKey string
	// Identities is the JSON of matchOIDCIdentity.
	Identities string
}

// Cosign keeps the trusted root for a day.
type Cosign struct {
	roots *cache.Loader[string, *root.TrustedRoot]
}

// NewCosign makes no request before a keyless signature is checked.
func NewCosign() *Cosign {
	return &Cosign{cache.NewLoader[string, *root.TrustedRoot](1, 24*time.Hour)}
}

func (s Signer) key() (sigstore.Verifier, error) {
	key, err := cryptoutils.UnmarshalPEMToPublicKey([]byte(s.PublicKey))
	if err != nil {
		return nil, errors.New("cosign.pub is no public key in PEM")
	}
	return sigstore.LoadVerifier(key, crypto.SHA256)
}

func (s Signer) identities() (options []verify.PolicyOption, _ error) {
	var all []configv1.OIDCIdentity
	// It came from the encoder.
	_ = json.Unmarshal([]byte(s.Identities), &all)
	for i, one := range all {
		identity, err := verify.NewShortCertificateIdentity("", one.Issuer, "", one.Subject)
		if err != nil {
			return nil, fmt.Errorf("matchOIDCIdentity[%d] needs regular expressions for issuer and subject: %w", i, err)
		}
		options = append(options, verify.WithCertificateIdentity(identity))
	}
	if options == nil {
		return nil, errors.New("the provider Keyless needs matchOIDCIdentity")
	}
	return options, nil
}

// Validate needs no network.
func (s Signer) Validate() (err error) {
	if s.PublicKey != "" {
		_, err = s.key()
	} else {
		_, err = s.identities()
	}
	return err
}

func (c *Cosign) verifier(ctx context.Context, signer Signer) (*verify.Verifier, []verify.PolicyOption, error) {
	if signer.PublicKey != "" {
		// A key is its own proof, so no log is asked.
		verifier, err := verify.NewVerifier(root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			key, err := signer.key()
			return root.NewExpiringKey(key, time.Time{}, time.Time{}), err
		}), verify.WithNoObserverTimestamps())
		return verifier, []verify.PolicyOption{verify.WithKey()}, err
	}
	file := os.Getenv(TrustedRootVariable)
	trusted, err := c.roots.Get(ctx, file, time.Time{}, func() (trusted *root.TrustedRoot, _ int, err error) {
		if file != "" {
			trusted, err = root.NewTrustedRootFromPath(file)
		} else {
			trusted, err = root.FetchTrustedRootWithOptions(tuf.DefaultOptions().WithDisableLocalCache())
		}
		return trusted, 0, err
	})
	if err != nil {
		return nil, nil, fmt.Errorf("cannot get Sigstore's trusted root: %w; without the internet, name a copy in %s", err, TrustedRootVariable)
	}
	options := []verify.VerifierOption{verify.WithTransparencyLog(1), verify.WithObserverTimestamps(1)}
	if len(trusted.CTLogs()) > 0 {
		options = append(options, verify.WithSignedCertificateTimestamps(1))
	}
	verifier, err := verify.NewVerifier(trusted, options...)
	who, invalid := signer.identities()
	return verifier, who, cmp.Or(err, invalid)
}
