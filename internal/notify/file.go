package notify

import (
	"bytes"
	"context"
	"mime/multipart"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
)

// uploadTimeout bounds one attempt with a file.
const uploadTimeout = 5 * time.Minute

// File goes with a message to a receiver from OpenDelivery. Its name has to be a plain one, with no path or quote.
type File struct {
	Name    string
	Content []byte
}

// OpenDelivery is Open for a receiver whose every message has a File.
func (n *Notifier) OpenDelivery(ctx context.Context, subscription *kube.Subscription, method libv1.DeliveryMethod) (*Receiver, error) {
	notification := libv1.Notification{Name: method.Name, Type: libv1.NotificationType(method.Type), NotificationRef: method.SecretRef}
	s, err := n.read(ctx, subscription, "secretRef", notification)
	if err != nil {
		return nil, err
	}
	if method.Type == libv1.DeliverySFTP {
		receiver := &Receiver{service: newSFTP(s)}
		return receiver, s.err()
	}
	if notification.Type == libv1.NotificationSlack {
		if s.values["SLACK_TOKEN"] == "" {
			return nil, permanent("Secret %s: add the keys SLACK_TOKEN and SLACK_CHANNEL_ID, as a Slack webhook takes no files", s.name)
		}
		delete(s.values, "SLACK_WEBHOOK_URL")
	}
	return n.open(s, corev1.ObjectReference{}, notification.Type)
}

// postFile posts a form with the file under the name field.
func (p poster) postFile(ctx context.Context, values map[string]string, field string, file *File, header http.Header) (*reply, error) {
	var body bytes.Buffer
	body.Grow(len(file.Content) + 4096)
	// Writes to memory do not fail.
	form := multipart.NewWriter(&body)
	for name, value := range values {
		_ = form.WriteField(name, value)
	}
	part, _ := form.CreateFormFile(field, file.Name)
	_, _ = part.Write(file.Content)
	_ = form.Close()
	header.Set("Content-Type", form.FormDataContentType())
	return p.post(ctx, body.Bytes(), header)
}

// sibling aims the poster at another method of the same API.
func (p poster) sibling(method string) poster {
	p.address = p.address.JoinPath("..", method)
	return p
}
