package notify

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// slackSectionBytes is within a section block's 3,000 characters.
const slackSectionBytes = 3000

// slackCode matches the one-word errors of incoming webhooks, and no error page.
var slackCode = regexp.MustCompile(`^[a-z_]{1,64}$`)

type slack struct {
	poster
	// channel is empty for an incoming webhook.
	channel string
}

type slackMessage struct {
	Channel     string       `json:"channel,omitempty"`
	Text        string       `json:"text"`
	Blocks      []slackBlock `json:"blocks"`
	Markup      bool         `json:"mrkdwn"`
	Parse       string       `json:"parse"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

func newSlack(p poster) *slack {
	s := p.secret
	switch {
	case s.optional("SLACK_WEBHOOK_URL") != "":
		return &slack{poster: p.to(s.url("SLACK_WEBHOOK_URL", ""), "", "")}
	case s.values["SLACK_TOKEN"] == "" && s.values["SLACK_CHANNEL_ID"] == "":
		s.fault("add the keys SLACK_TOKEN and SLACK_CHANNEL_ID, or SLACK_WEBHOOK_URL")
		return nil
	}
	address := s.url("SLACK_API_URL", "https://slack.com/api").JoinPath("chat.postMessage")
	return &slack{p.to(address, "Bearer", s.required("SLACK_TOKEN")), s.required("SLACK_CHANNEL_ID")}
}

func (s *slack) send(ctx context.Context, m *Message) error {
	// Mentions and links are written in angle brackets.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	if m.File != nil {
		return s.upload(ctx, m.File, escape.Replace(m.title()))
	}
	r, err := s.post(ctx, encode(slackMessage{
		Channel: s.channel, Text: escape.Replace(m.title()), Parse: "none",
		Blocks: []slackBlock{{Type: "section", Text: slackText{Type: "plain_text", Text: m.text(slackSectionBytes, escape)}}},
	}), nil)
	if err != nil {
		return err
	}
	if s.channel == "" {
		return s.verdict(r, string(slackCode.Find(r.body)))
	}
	return s.outcome(r)
}

// upload takes Slack's three steps. Nobody sees the file before the last.
func (s *slack) upload(ctx context.Context, file *File, comment string) error {
	r, err := s.call(ctx, "files.getUploadURLExternal", url.Values{"filename": {file.Name}, "length": {strconv.Itoa(len(file.Content))}})
	if err != nil {
		return err
	}
	var place struct {
		URL string `json:"upload_url"`
		ID  string `json:"file_id"`
	}
	r.decode(&place)
	// The address is its own credential, so the token stays behind.
	target := poster{client: s.client, secret: s.secret}
	if target.address, err = url.Parse(place.URL); err != nil || target.address.Scheme != "https" && target.address.Scheme != s.address.Scheme {
		return s.refusal("Slack gave no usable address for the file", "")
	}
	if err := target.deliver(ctx, file.Content, http.Header{"Content-Type": {"application/octet-stream"}}); err != nil {
		return err
	}
	files := encode([]map[string]string{{"id": place.ID, "title": file.Name}})
	_, err = s.call(ctx, "files.completeUploadExternal", url.Values{"files": {string(files)}, "channel_id": {s.channel}, "initial_comment": {comment}})
	return err
}

func (s *slack) call(ctx context.Context, method string, form url.Values) (*reply, error) {
	r, err := s.sibling(method).post(ctx, []byte(form.Encode()), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
	if err != nil {
		return nil, err
	}
	return r, s.outcome(r)
}

// outcome reads a reply of the API, which refuses with the status 200 too.
func (s *slack) outcome(r *reply) error {
	var answer struct {
		OK    bool   `json:"ok"`
		Error string `json:"error"`
	}
	r.decode(&answer)
	if err := s.verdict(r, answer.Error); err != nil || answer.OK {
		return err
	}
	if slices.Contains([]string{"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}, answer.Error) {
		return &Error{Message: "Slack answered " + answer.Error, RetryAfter: r.retryAfter}
	}
	return s.refusal("Slack did not accept the message", answer.Error)
}
