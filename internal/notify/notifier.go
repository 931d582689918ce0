package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	configv1 "github.com/edict/edict/api/config/v1beta1"
	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
	"github.com/edict/edict/internal/kube/source"
)

// sendTimeout bounds one attempt.
const sendTimeout = 10 * time.Second

// Secrets reads the management cluster. *source.Store is one.
type Secrets interface {
	Get(context.Context, *kube.Subscription, schema.GroupVersionKind, types.NamespacedName) (map[string]any, error)
}

// Notifier opens receivers. It is safe for concurrent use.
type Notifier struct {
	secrets Secrets
	events  client.Writer
	http    *http.Client
	lookup  lookup
}

// New makes a Notifier. events is used only to create core/v1 Events.
func New(secrets Secrets, events client.Writer) *Notifier {
	return &Notifier{secrets: secrets, events: events, http: newHTTPClient(nil), lookup: net.DefaultResolver.LookupHost}
}

// Receiver is a notification whose Secret has been read and checked.
type Receiver struct {
	// Version changes with the type and the Secret's values. Keep it in memory, to cut a back-off short.
	Version string
	// Refresh, unless zero, is how often each Firing message has to be sent again to stay in force.
	Refresh time.Duration

	service service
}

type service interface {
	send(context.Context, *Message) error
}

// Open reads and checks a notification's Secret, and has subscription woken when it changes. It sends
// nothing, and is cheap enough for every reconcile. owner is the object that lists the notification,
// with apiVersion, kind, name and UID. A fault in the notification or its Secret is a permanent Error.
func (n *Notifier) Open(ctx context.Context, subscription *kube.Subscription, owner corev1.ObjectReference, notification libv1.Notification) (*Receiver, error) {
	if notification.Type == libv1.NotificationKubernetesEvent {
		return &Receiver{Version: string(notification.Type), service: &kubernetesEvent{n.events, owner}}, nil
	}
	s, err := n.read(ctx, subscription, "notificationRef", notification)
	if err != nil {
		return nil, err
	}
	return n.open(s, owner, notification.Type)
}

func (n *Notifier) open(s *secret, owner corev1.ObjectReference, kind libv1.NotificationType) (*Receiver, error) {
	receiver := &Receiver{Version: object.Digest(string(kind), object.JSON(s.values))}
	web, trust := poster{client: n.http, secret: s, lookup: n.lookup}, s.trust()
	if trust != nil {
		web.client = newHTTPClient(&tls.Config{RootCAs: trust})
	}
	switch kind {
	case libv1.NotificationWebhook:
		receiver.service = newWebhook(web, owner)
	case libv1.NotificationAlertmanager:
		receiver.service, receiver.Refresh = newAlertmanager(web, owner), alertmanagerRefresh
	case libv1.NotificationSlack:
		receiver.service = newSlack(web)
	case libv1.NotificationTeams:
		receiver.service = newTeams(web)
	case libv1.NotificationDiscord:
		receiver.service = newDiscord(web)
	case libv1.NotificationTelegram:
		receiver.service = newTelegram(web)
	case libv1.NotificationWebex:
		receiver.service = newWebex(web)
	case libv1.NotificationSMTP:
		receiver.service = newMailer(s, trust)
	default:
		return nil, permanent("type %q is not known", kind)
	}
	if err := s.err(); err != nil {
		return nil, err
	}
	return receiver, nil
}

// read takes the name of the field that refers to the Secret.
func (n *Notifier) read(ctx context.Context, subscription *kube.Subscription, field string, notification libv1.Notification) (*secret, error) {
	ref := notification.NotificationRef
	switch {
	case ref == nil || ref.Name == "" || ref.Namespace == "":
		return nil, permanent("type %s needs a %s with the namespace and name of a Secret", notification.Type, field)
	case cmp.Or(ref.APIVersion, "v1") != "v1" || cmp.Or(ref.Kind, "Secret") != "Secret":
		return nil, permanent("%s must have apiVersion v1 and kind Secret", field)
	}
	name := types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
	body, err := n.secrets.Get(ctx, subscription, object.SecretKind.WithVersion("v1"), name)
	if err != nil {
		return nil, fmt.Errorf("cannot read Secret %s: %s", name, kube.Cause(err))
	}
	if body == nil {
		return nil, permanent("Secret %s does not exist; create it, or change %s", name, field)
	}
	switch notification.Type {
	case libv1.NotificationWebhook, libv1.NotificationAlertmanager, libv1.NotificationSMTP:
	default:
		if body["type"] != configv1.SourceSecretType {
			return nil, permanent("Secret %s has type %v, and %s needs type %s; delete it and create it again with that type",
				name, body["type"], notification.Type, configv1.SourceSecretType)
		}
	}
	return &secret{name: name, values: source.Values(body)}, nil
}

// Send makes one attempt to deliver a message. Its error is an *Error.
func (r *Receiver) Send(ctx context.Context, message Message) error {
	timeout := sendTimeout
	if message.File != nil {
		timeout = uploadTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if message.Time.IsZero() {
		message.Time = time.Now()
	}
	message.Time = message.Time.UTC()
	if message.ID == "" {
		message.ID = object.Digest(object.JSON(message))
	}
	return r.service.send(ctx, &message)
}
