package notify

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"unicode/utf16"
)

const telegramTextBytes = 4096

type telegram struct {
	poster
	chat int64
}

type telegramMessage struct {
	Chat     int64            `json:"chat_id"`
	Text     string           `json:"text"`
	Entities []telegramEntity `json:"entities"`
	Preview  struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
}

// telegramEntity counts in UTF-16 code units.
type telegramEntity struct {
	Type   string `json:"type"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
}

func newTelegram(p poster) *telegram {
	s := p.secret
	address := s.url("TELEGRAM_API_URL", "https://api.telegram.org").JoinPath("bot"+url.PathEscape(s.required("TELEGRAM_TOKEN")), "sendMessage")
	id := s.required("TELEGRAM_CHAT_ID")
	chat, err := strconv.ParseInt(id, 10, 64)
	if err != nil && id != "" {
		s.fault("TELEGRAM_CHAT_ID must be an integer")
	}
	return &telegram{p.to(address, "", ""), chat}
}

func (t *telegram) create(ctx context.Context, m *Message) (*reply, error) {
	if m.File != nil {
		return t.sibling("sendDocument").postFile(ctx, map[string]string{"chat_id": strconv.FormatInt(t.chat, 10), "caption": m.title()}, "document", m.File, http.Header{})
	}
	message := telegramMessage{Chat: t.chat, Text: m.text(telegramTextBytes, nil)}
	// Telegram finds mentions, commands and links even in plain text, but not in a preformatted block.
	message.Entities = []telegramEntity{{Type: "pre", Length: len(utf16.Encode([]rune(message.Text)))}}
	message.Preview.Disabled = true
	return t.post(ctx, encode(message), nil)
}

func (t *telegram) send(ctx context.Context, m *Message) error {
	r, err := t.create(ctx, m)
	if err != nil {
		return err
	}
	var answer struct {
		OK          bool   `json:"ok"`
		Description string `json:"description"`
		Parameters  struct {
			RetryAfter float64 `json:"retry_after"`
		} `json:"parameters"`
	}
	r.decode(&answer)
	r.retryAfter = max(r.retryAfter, seconds(answer.Parameters.RetryAfter))
	if err := t.verdict(r, answer.Description); err != nil || answer.OK {
		return err
	}
	return t.refusal("Telegram did not accept the message", answer.Description)
}
