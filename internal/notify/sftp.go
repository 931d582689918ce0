package notify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

type sftpServer struct {
	secret             *secret
	address, directory string
	hostKeys           []ssh.PublicKey
	config             ssh.ClientConfig
}

func newSFTP(s *secret) *sftpServer {
	server := &sftpServer{secret: s, address: net.JoinHostPort(s.endpoint("SFTP_HOST", "SFTP_PORT", "22")), directory: s.optional("SFTP_PATH")}
	server.config = ssh.ClientConfig{User: s.required("SFTP_USERNAME"), HostKeyCallback: server.checkHostKey}
	if text := s.values["SFTP_CERT"]; strings.TrimSpace(text) != "" {
		key, err := ssh.ParsePrivateKey([]byte(text))
		if err != nil {
			s.fault("SFTP_CERT must hold a private key with no passphrase")
		}
		server.config.Auth = append(server.config.Auth, ssh.PublicKeys(key))
	}
	if password := s.password("SFTP_PASSWORD"); password != "" {
		server.config.Auth = append(server.config.Auth, ssh.Password(password))
	}
	if server.config.Auth == nil {
		s.fault("add the key SFTP_PASSWORD or SFTP_CERT")
	}
	for line := range strings.Lines(s.values["SFTP_HOST_KEY"]) {
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			// A server has keys of several types, and must be asked for one that is known here.
			algorithms := []string{key.Type()}
			if key.Type() == ssh.KeyAlgoRSA {
				algorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
			}
			server.hostKeys, server.config.HostKeyAlgorithms = append(server.hostKeys, key), append(server.config.HostKeyAlgorithms, algorithms...)
		}
	}
	if server.hostKeys == nil {
		s.fault("SFTP_HOST_KEY must hold the server's public key, as ssh-keyscan prints it")
	}
	return server
}

func (s *sftpServer) checkHostKey(_ string, _ net.Addr, key ssh.PublicKey) error {
	if slices.ContainsFunc(s.hostKeys, func(known ssh.PublicKey) bool { return bytes.Equal(known.Marshal(), key.Marshal()) }) {
		return nil
	}
	return permanent("the server's host key %s is not in SFTP_HOST_KEY of Secret %s, so nothing was sent", ssh.FingerprintSHA256(key), s.secret.name)
}

func (s *sftpServer) send(ctx context.Context, m *Message) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return unreachable(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	session, channels, requests, err := ssh.NewClientConn(conn, s.address, &s.config)
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	} else if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return permanent("the server and the hub have no %s algorithm in common; check SFTP_HOST_KEY of Secret %s", mismatch.What, s.secret.name)
	} else if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		// The library has no type for this.
		return permanent("the server refused the login; check Secret %s", s.secret.name)
	} else if err != nil {
		return unreachable(err)
	}
	files, err := sftp.NewClient(ssh.NewClient(session, channels, requests))
	if err != nil {
		return transient("the server took the login, and did not start SFTP")
	}
	defer files.Close()
	err = store(files, path.Join(s.directory, m.File.Name), m.File.Content)
	if _, refused := errors.AsType[*sftp.StatusError](err); refused || errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission) {
		return permanent("the server refused the file; check that SFTP_PATH of Secret %s is a directory with room, which the user may write", s.secret.name)
	} else if err != nil {
		return unreachable(cmp.Or(ctx.Err(), err))
	}
	return nil
}

// store names the file last, so that nobody takes a part for the whole.
func store(files *sftp.Client, name string, content []byte) error {
	partial := name + ".part"
	file, err := files.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	// The default of 0 keeps many packets in flight, which a distant server needs.
	_, err = file.ReadFromWithConcurrency(bytes.NewReader(content), 0)
	if err = cmp.Or(err, file.Close()); err == nil {
		err = files.Rename(partial, name)
	}
	if err != nil {
		_ = files.Remove(partial)
	}
	return err
}
