package notify

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/types"

	"github.com/edict/edict/internal/redact"
)

// keyCA holds PEM certificates to trust in place of the system's.
const keyCA = "CA_CERT"

// secret hands out a Secret's values, and gathers all that is wrong with them for one error.
type secret struct {
	name   types.NamespacedName
	values map[string]string
	faults []string
}

func (s *secret) fault(format string, args ...any) {
	s.faults = append(s.faults, fmt.Sprintf(format, args...))
}

func (s *secret) err() error {
	if len(s.faults) == 0 {
		return nil
	}
	return permanent("Secret %s: %s", s.name, strings.Join(s.faults, "; "))
}

// optional drops the newline that echo and editors leave behind.
func (s *secret) optional(key string) string {
	value := strings.TrimSpace(s.values[key])
	if strings.ContainsFunc(value, unicode.IsControl) {
		s.fault("%s must be one line", key)
	}
	return value
}

// password keeps spaces, which may be part of it.
func (s *secret) password(key string) string { return strings.TrimRight(s.values[key], "\r\n") }

func (s *secret) required(key string) string {
	value := s.optional(key)
	if value == "" {
		s.fault("add the key %s", key)
	}
	return value
}

// endpoint reads a host, and a port that has a fallback.
func (s *secret) endpoint(hostKey, portKey, fallback string) (host, port string) {
	host, port = s.required(hostKey), cmp.Or(s.optional(portKey), fallback)
	if strings.ContainsAny(host, ":/") && net.ParseIP(host) == nil {
		s.fault("%s must be a host name alone; the port goes in %s", hostKey, portKey)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		s.fault("%s must be a port number", portKey)
	}
	return host, port
}

// url reads an address, which is required unless there is a fallback.
func (s *secret) url(key, fallback string) *url.URL {
	return s.parseURL(key, cmp.Or(strings.TrimSpace(s.values[key]), fallback))
}

// nextURL parts addresses only before a scheme, since a password may hold a comma.
var nextURL = regexp.MustCompile(`[\s,]+(https?://)`)

// urls reads one or more addresses, with commas or white space between them.
func (s *secret) urls(key string) (addresses []*url.URL) {
	for value := range strings.SplitSeq(nextURL.ReplaceAllString(strings.Trim(s.values[key], ", \t\r\n"), "\n$1"), "\n") {
		addresses = append(addresses, s.parseURL(key, value))
	}
	return addresses
}

func (s *secret) parseURL(key, value string) *url.URL {
	address, err := url.Parse(value)
	switch {
	case value == "":
		s.fault("add the key %s", key)
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		s.fault("%s must be a URL that starts with https:// or http://", key)
	default:
		return address
	}
	return &url.URL{}
}

// trust is nil for the system's roots.
func (s *secret) trust() *x509.CertPool {
	if strings.TrimSpace(s.values[keyCA]) == "" {
		return nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(s.values[keyCA])) {
		s.fault("%s must hold PEM certificates", keyCA)
	}
	return pool
}

// mask hides the Secret's values in a receiver's reply, and the parts of its URLs that may be credentials.
func (s *secret) mask(text string) string {
	var parts []string
	for _, value := range slices.Sorted(maps.Values(s.values)) {
		parts = append(parts, strings.TrimSpace(value))
		for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("/?&=:@", r) }) {
			if len(part) >= 8 {
				parts = append(parts, part)
			}
		}
	}
	var none *redact.Redactor
	return none.With(parts...).Text(text)
}
