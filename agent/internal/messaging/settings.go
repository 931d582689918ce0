package messaging

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// settings is the JSON of the Secret.
type settings struct {
	NATS, JetStream *struct{ Configuration server }
}

type server struct {
	URL      string
	Subjects []string
	Streams  []struct {
		Name     string
		Subjects []string
	}
	Authorization struct {
		User       struct{ User, Password string }
		Token      string
		ClientCert struct{ CertPem, KeyPem string }
		RootCA     string
	}
}

// serversOf never quotes the text, which holds credentials.
func serversOf(text string) (servers []server, _ error) {
	var s settings
	if json.Unmarshal([]byte(text), &s) != nil {
		return nil, errors.New(`it is not JSON of the form {"nats": {"configuration": {"url": …, "subjects": […]}}}`)
	}
	for _, one := range []*struct{ Configuration server }{s.NATS, s.JetStream} {
		if one == nil {
			continue
		} else if c := one.Configuration; c.URL == "" || len(c.Subjects)+len(c.Streams) == 0 {
			return nil, errors.New("a configuration needs a url, and subjects or streams")
		}
		servers = append(servers, one.Configuration)
	}
	if servers == nil {
		return nil, errors.New("it has neither nats nor jetstream")
	}
	return servers, nil
}

func (s server) options() ([]nats.Option, error) {
	login := s.Authorization
	options := []nats.Option{nats.Name("edict"), nats.NoReconnect(), nats.PingInterval(20 * time.Second), nats.UserInfo(login.User.User, login.User.Password), nats.Token(login.Token)}
	if login.RootCA+login.ClientCert.CertPem == "" {
		return options, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if login.RootCA != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pemOf(login.RootCA)) {
			return nil, errors.New("rootCA holds no certificate in PEM")
		}
	}
	if login.ClientCert.CertPem != "" {
		pair, err := tls.X509KeyPair(pemOf(login.ClientCert.CertPem), pemOf(login.ClientCert.KeyPem))
		if err != nil {
			return nil, fmt.Errorf("clientCert: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return append(options, nats.Secure(config)), nil
}

// pemOf takes PEM as it is or in base64, since Sveltos's manual shows the one and its types ask for the other.
func pemOf(text string) []byte {
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		return decoded
	}
	return []byte(text)
}
