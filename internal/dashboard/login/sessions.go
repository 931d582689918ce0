package login

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/edict/edict/internal/fleet/overview"
)

// sessionsPerViewer keeps one person from filling the server's memory. Past it, their oldest ends.
const sessionsPerViewer = 20

// grant is what the provider has last said of a person.
type grant struct {
	viewer              overview.Viewer
	nonce, refreshToken string
	expires             time.Time
}

type session struct {
	id, name string
	ends     time.Time

	mu sync.Mutex
	grant
}

// current renews an ID token that has expired. One request does that at a time, as a refresh token may work only once.
func (s *session) current(ctx context.Context, renew func(context.Context, string) (grant, error)) (_ overview.Viewer, valid bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !time.Now().Before(s.expires) {
		if s.refreshToken == "" {
			return overview.Viewer{}, false
		}
		next, err := renew(ctx, s.refreshToken)
		if err != nil || next.viewer.Name != s.name {
			s.refreshToken = ""
			return overview.Viewer{}, false
		}
		s.grant = next
	}
	return s.viewer, true
}

// sessions is ready to use.
type sessions struct {
	mu   sync.Mutex
	byID map[string]*session
}

func (all *sessions) begin(g grant, ends time.Time) (id string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = map[string]*session{}
	}
	var own []*session
	for id, s := range all.byID {
		if time.Now().After(s.ends) {
			delete(all.byID, id)
		} else if s.name == g.viewer.Name {
			own = append(own, s)
		}
	}
	if len(own) >= sessionsPerViewer {
		delete(all.byID, slices.MinFunc(own, func(a, b *session) int { return a.ends.Compare(b.ends) }).id)
	}
	id = rand.Text()
	all.byID[id] = &session{id: id, name: g.viewer.Name, ends: ends, grant: g}
	return id
}

// find gives nil for one that has ended.
func (all *sessions) find(id string) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s := all.byID[id]; s != nil && time.Now().Before(s.ends) {
		return s
	}
	return nil
}

func (all *sessions) end(id string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, id)
}
