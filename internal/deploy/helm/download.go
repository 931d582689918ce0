package helm

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/edict/edict/internal/download"
)

const (
	maxIndexSize      = 64 << 20
	maxArchiveSize    = 20 << 20
	maxProvenanceSize = 1 << 20
)

// download runs fetch with a deadline and a client that knows only this repository's settings.
func (c *Charts) download(repo repository, fetch func(context.Context, *http.Client) error) error {
	settings := download.Settings{CA: repo.ca, CAField: "registryCredentialsConfig.ca", Insecure: repo.insecure, AnswerTimeout: c.answerTimeout}
	settings.Redirect = func(next, first *http.Request) {
		// As with helm, not even passCredentialsAll follows a redirect: signed addresses refuse a second login.
		if repo.origin(next.URL) != repo.origin(first.URL) {
			next.Header.Del("Authorization")
		}
	}
	// The limit may be the account's.
	account := repo.url.Host + " " + repo.credentials.username
	if pause, found := c.throttled.Get(account); found && time.Now().Before(pause.Until) {
		return pause
	}
	err := settings.Run(fetch)
	if pause, asked := errors.AsType[download.Throttled](err); asked {
		c.throttled.Put(account, pause, len(account))
	}
	return repo.scrub(err)
}

func (r repository) authorize(request *http.Request) {
	if c := r.credentials; c.username+c.password != "" && r.trusts(request.URL) {
		request.SetBasicAuth(c.username, c.password)
	}
}

// get downloads one file of an HTTP repository.
func (c *Charts) get(repo repository, address *url.URL, limit int64, header http.Header) (body []byte, err error) {
	err = c.download(repo, func(ctx context.Context, client *http.Client) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
		if err != nil {
			return err
		}
		request.Header = header
		request.Header.Set("User-Agent", download.UserAgent)
		repo.authorize(request)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		switch code := response.StatusCode; code {
		case http.StatusOK:
			body, err = download.ReadAtMost(response.Body, response.ContentLength, limit)
			return err
		case http.StatusUnauthorized, http.StatusForbidden:
			return fmt.Errorf("%d %s: check registryCredentialsConfig", code, http.StatusText(code))
		default:
			return fmt.Errorf("%d %s", code, http.StatusText(code))
		}
	})
	if err != nil {
		return nil, fmt.Errorf("download %s: %w", download.Display(address), err)
	}
	return body, nil
}
