package receiver

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"net"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// SFTP is a file server for one password and one key.
type SFTP struct {
	Host, Port string
	// HostKey is a line as in authorized_keys.
	HostKey string
	// LoginKey is a private key, as PEM.
	LoginKey string

	listener net.Listener
}

// NewSFTP starts a server whose relative paths are in directory. Close it.
func NewSFTP(directory, password string) (*SFTP, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	key, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
		if string(given) != password {
			return nil, errors.New("wrong password")
		}
		return &ssh.Permissions{}, nil
	}}
	// The server's own key serves for the login too.
	config.PublicKeyCallback = func(_ ssh.ConnMetadata, given ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(given.Marshal(), key.PublicKey().Marshal()) {
			return nil, errors.New("wrong key")
		}
		return &ssh.Permissions{}, nil
	}
	config.AddHostKey(key)
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return nil, err
	}
	s := &SFTP{HostKey: string(ssh.MarshalAuthorizedKey(key.PublicKey())), LoginKey: string(pem.EncodeToMemory(block))}
	if s.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	s.Host, s.Port, _ = net.SplitHostPort(s.listener.Addr().String())
	go func() {
		for conn, err := s.listener.Accept(); err == nil; conn, err = s.listener.Accept() {
			go serveFiles(conn, config, directory)
		}
	}()
	return s, nil
}

// Close stops the server.
func (s *SFTP) Close() { _ = s.listener.Close() }

func serveFiles(conn net.Conn, config *ssh.ServerConfig, directory string) {
	defer conn.Close()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		go func() {
			for request := range requests {
				_ = request.Reply(request.Type == "subsystem", nil)
			}
		}()
		if server, err := sftp.NewServer(channel, sftp.WithServerWorkingDirectory(directory)); err == nil {
			_ = server.Serve()
		}
		_ = channel.Close()
	}
}
