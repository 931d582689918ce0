package notify

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/edict/edict/internal/kube/object"
)

const (
	discordContentBytes   = 2000
	discordNonceBytes     = 25
	discordSuppressEmbeds = 1 << 2
)

type discord struct{ poster }

type discordMessage struct {
	Content         string `json:"content"`
	AllowedMentions struct {
		Parse [0]string `json:"parse"`
	} `json:"allowed_mentions"`
	Flags int `json:"flags"`
	// Nonce has Discord drop a repeat that comes within a few minutes.
	Nonce        string `json:"nonce"`
	EnforceNonce bool   `json:"enforce_nonce"`
}

func newDiscord(p poster) *discord {
	s := p.secret
	token := strings.TrimPrefix(s.required("DISCORD_TOKEN"), "Bot ")
	address := s.url("DISCORD_API_URL", "https://discord.com/api/v10").JoinPath("channels", url.PathEscape(s.required("DISCORD_CHANNEL_ID")), "messages")
	return &discord{p.to(address, "Bot", token)}
}

func (d *discord) send(ctx context.Context, m *Message) error {
	// Discord has no plain text but a code block, which no value may close.
	const opening, closing = "```\n", "\n```"
	text := m.text(discordContentBytes-len(opening+closing), strings.NewReplacer("`", "`"+zeroWidthSpace))
	r, err := d.create(ctx, m.File, encode(discordMessage{
		Content: opening + text + closing, Flags: discordSuppressEmbeds, Nonce: object.Digest(m.ID)[:discordNonceBytes], EnforceNonce: true,
	}))
	if err != nil {
		return err
	}
	var answer struct {
		Message    string  `json:"message"`
		RetryAfter float64 `json:"retry_after"`
	}
	r.decode(&answer)
	r.retryAfter = max(r.retryAfter, seconds(answer.RetryAfter))
	return d.verdict(r, answer.Message)
}

func (d *discord) create(ctx context.Context, file *File, message []byte) (*reply, error) {
	header := http.Header{"User-Agent": {"DiscordBot (https://github.com/edict/edict, 1)"}}
	if file != nil {
		return d.postFile(ctx, map[string]string{"payload_json": string(message)}, "files[0]", file, header)
	}
	return d.post(ctx, message, header)
}
