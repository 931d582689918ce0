package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/smtp"
	"net/textproto"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/edict/edict/internal/kube/object"
)

const (
	mailTextBytes = 64 << 10
	// mailLineBytes make the 76 characters that a line of base64 may have.
	mailLineBytes = 57
	// implicitTLSPort speaks TLS from the first byte. Other ports use STARTTLS where it is offered.
	implicitTLSPort = "465"
)

type mailer struct {
	secret             *secret
	host, port         string
	tls                *tls.Config
	username, password string
	from               *mail.Address
	to, cc, bcc        []*mail.Address
}

func newMailer(s *secret, trust *x509.CertPool) *mailer {
	m := &mailer{secret: s, password: s.password("SMTP_PASSWORD")}
	m.host, m.port = s.endpoint("SMTP_HOST", "SMTP_PORT", "587")
	m.tls = &tls.Config{ServerName: m.host, RootCAs: trust}
	addresses := func(key string, read func(string) string) []*mail.Address {
		value := read(key)
		list, err := mail.ParseAddressList(value)
		if err != nil && value != "" {
			s.fault("%s must hold mail addresses, with commas between them", key)
		}
		return list
	}
	if senders := addresses("SMTP_SENDER", s.required); len(senders) > 0 {
		m.from, m.username = senders[0], cmp.Or(s.optional("SMTP_USERNAME"), senders[0].Address)
	} else if len(s.faults) == 0 {
		s.fault("SMTP_SENDER must hold a mail address")
	}
	m.to, m.cc, m.bcc = addresses("SMTP_RECIPIENTS", s.required), addresses("SMTP_CC", s.optional), addresses("SMTP_BCC", s.optional)
	return m
}

func (m *mailer) send(ctx context.Context, message *Message) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(m.host, m.port))
	if err != nil {
		return unreachable(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	step, err := m.converse(conn, message)
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	// A reply's text is left out: it tends to hold addresses and a queue number.
	if refusal, ok := errors.AsType[*textproto.Error](err); ok && refusal.Code >= 500 {
		return permanent("the mail server refused %s with code %d; check Secret %s", step, refusal.Code, m.secret.name)
	} else if ok {
		return transient("the mail server put off %s with code %d", step, refusal.Code)
	} else if err != nil {
		return unreachable(err)
	}
	return nil
}

// converse names the step that failed.
func (m *mailer) converse(conn net.Conn, message *Message) (step string, err error) {
	if m.port == implicitTLSPort {
		conn = tls.Client(conn, m.tls)
	}
	session, err := smtp.NewClient(conn, m.host)
	if err != nil {
		return "the connection", err
	}
	// Some servers refuse the default, which is localhost.
	name, _ := os.Hostname()
	if err := session.Hello(cmp.Or(name, "edict")); err != nil {
		return "the greeting", err
	}
	if offered, _ := session.Extension("STARTTLS"); offered {
		if err := session.StartTLS(m.tls); err != nil {
			return "STARTTLS", err
		}
	}
	if m.password != "" {
		if err := session.Auth(&login{username: m.username, password: m.password}); err != nil {
			return "the login", err
		}
	}
	if err := session.Mail(m.from.Address); err != nil {
		return "the sender", err
	}
	recipients := slices.Concat(m.to, m.cc, m.bcc)
	for i, recipient := range recipients {
		if err := session.Rcpt(recipient.Address); err != nil {
			return fmt.Sprintf("recipient %d of %d", i+1, len(recipients)), err
		}
	}
	data, err := session.Data()
	if err != nil {
		return "the message", err
	}
	_, err = data.Write(m.compose(message))
	if err = errors.Join(err, data.Close()); err == nil {
		// The mail is accepted, whatever becomes of the farewell.
		_ = session.Quit()
	}
	return "the message", err
}

func (m *mailer) compose(message *Message) []byte {
	var out bytes.Buffer
	header := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&out, "%s: %s\r\n", name, value)
		}
	}
	list := func(addresses []*mail.Address) string {
		texts := make([]string, len(addresses))
		for i, address := range addresses {
			texts[i] = address.String()
		}
		return strings.Join(texts, ",\r\n ")
	}
	// A title must not pass for an encoded word, and encoded words are folded to keep lines short.
	subject := mime.QEncoding.Encode("utf-8", "[Edict] "+strings.ReplaceAll(message.title(), "=?", "="+zeroWidthSpace+"?"))
	header("From", m.from.String())
	header("To", list(m.to))
	header("Cc", list(m.cc))
	header("Subject", strings.ReplaceAll(subject, "?= =?", "?=\r\n =?"))
	header("Date", time.Now().Format(time.RFC1123Z))
	header("Message-ID", "<"+object.Digest(message.ID)+"@edict.dev>")
	header("Auto-Submitted", "auto-generated")
	header("MIME-Version", "1.0")
	// Neither encoding can give a line with these characters.
	const boundary = "=_edict"
	if message.File != nil {
		header("Content-Type", `multipart/mixed; boundary="`+boundary+`"`)
		out.WriteString("\r\n--" + boundary + "\r\n")
	}
	header("Content-Type", "text/plain; charset=utf-8")
	header("Content-Transfer-Encoding", "quoted-printable")
	out.WriteString("\r\n")
	body := quotedprintable.NewWriter(&out)
	_, _ = body.Write([]byte(message.text(mailTextBytes, nil) + "\n"))
	_ = body.Close()
	if file := message.File; file != nil {
		out.WriteString("\r\n--" + boundary + "\r\n")
		header("Content-Type", "application/octet-stream")
		header("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
		header("Content-Transfer-Encoding", "base64")
		for chunk := range slices.Chunk(file.Content, mailLineBytes) {
			out.WriteString("\r\n" + base64.StdEncoding.EncodeToString(chunk))
		}
		out.WriteString("\r\n--" + boundary + "--\r\n")
	}
	return out.Bytes()
}

// login speaks PLAIN, or LOGIN to a server such as Exchange that lacks it.
type login struct {
	username, password string
	answers            []string
}

func (l *login) Start(server *smtp.ServerInfo) (string, []byte, error) {
	switch {
	case !server.TLS && server.Name != "localhost" && !net.ParseIP(server.Name).IsLoopback():
		return "", nil, permanent("the mail server offers no TLS, so SMTP_PASSWORD was not sent; use port 465 or one with STARTTLS")
	case slices.Contains(server.Auth, "PLAIN"):
		return "PLAIN", []byte("\x00" + l.username + "\x00" + l.password), nil
	case slices.Contains(server.Auth, "LOGIN"):
		l.answers = []string{l.username, l.password}
		return "LOGIN", nil, nil
	}
	return "", nil, permanent("the mail server offers neither PLAIN nor LOGIN; remove SMTP_PASSWORD if it needs no login")
}

func (l *login) Next(_ []byte, more bool) ([]byte, error) {
	if !more {
		return nil, nil
	}
	if len(l.answers) == 0 {
		return nil, permanent("the mail server asked for more than a name and a password")
	}
	answer := l.answers[0]
	l.answers = l.answers[1:]
	return []byte(answer), nil
}
