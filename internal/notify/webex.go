package notify

import (
	"context"
	"net/http"
	"strings"
)

// webexTextBytes leaves room under the limit of 7,439 bytes.
const webexTextBytes = 7000

type webex struct {
	poster
	room string
}

// webexMessage has no markdown field, where markup and mentions would work.
type webexMessage struct {
	Room string `json:"roomId"`
	Text string `json:"text"`
}

func newWebex(p poster) *webex {
	s := p.secret
	address := s.url("WEBEX_API_URL", "https://webexapis.com/v1").JoinPath("messages")
	return &webex{p.to(address, "Bearer", s.required("WEBEX_TOKEN")), s.required("WEBEX_ROOM_ID")}
}

func (w *webex) send(ctx context.Context, m *Message) error {
	// Webex has no switch for links.
	escape := strings.NewReplacer("://", ":"+zeroWidthSpace+"//", "<@", "<"+zeroWidthSpace+"@")
	r, err := w.create(ctx, m.File, m.text(webexTextBytes, escape))
	if err != nil {
		return err
	}
	var answer struct {
		Message string `json:"message"`
	}
	r.decode(&answer)
	return w.verdict(r, answer.Message)
}

func (w *webex) create(ctx context.Context, file *File, text string) (*reply, error) {
	if file != nil {
		return w.postFile(ctx, map[string]string{"roomId": w.room, "text": text}, "files", file, http.Header{})
	}
	return w.post(ctx, encode(webexMessage{Room: w.room, Text: text}), nil)
}
