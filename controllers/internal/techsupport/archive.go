package techsupport

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"sync"
	"time"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
)

const errorsFile = "errors.txt"

var errFull = errors.New("this cluster's share of the archive is full; collect less, or raise the annotation " + libv1.ArchiveLimitAnnotation)

// archive is a tar.gz in which each file is a gzip member of its own, so that its size is known before it is let in.
type archive struct {
	time time.Time

	mu      sync.Mutex
	content bytes.Buffer
	// room is what no open folder has been given, and waiting counts the folders that are yet to be opened.
	room, waiting int
}

// folder is one cluster's share, so that no cluster crowds out another. It is not safe for concurrent use.
type folder struct {
	archive *archive
	path    string
	room    int
	names   map[string]bool
	zipper  *gzip.Writer
}

func (a *archive) open(path string) *folder {
	a.mu.Lock()
	defer a.mu.Unlock()
	share := a.room / a.waiting
	a.room, a.waiting = a.room-share, a.waiting-1
	return &folder{archive: a, path: path, room: share, names: map[string]bool{}, zipper: gzip.NewWriter(io.Discard)}
}

// close leaves the rest of the share to the folders that follow.
func (f *folder) close() {
	f.archive.mu.Lock()
	defer f.archive.mu.Unlock()
	f.archive.room += f.room
}

// add passes over a file that an earlier selector has added.
func (f *folder) add(content []byte, steps ...string) error {
	// Names come from the cluster, and must not lead out of its folder.
	name := f.path + path.Join(append([]string{"/"}, steps...)...)
	if f.names[name] {
		return nil
	}
	member, err := f.archive.pack(f.zipper, name, content, (*tar.Writer).Flush)
	if err != nil {
		return err
	} else if len(member) > f.room {
		return errFull
	}
	f.room, f.names[name] = f.room-len(member), true
	f.archive.mu.Lock()
	defer f.archive.mu.Unlock()
	f.archive.content.Write(member)
	return nil
}

// finish adds errorsFile, which is never left out for lack of room.
func (a *archive) finish(gaps string) ([]byte, error) {
	member, err := a.pack(gzip.NewWriter(io.Discard), errorsFile, []byte(gaps), (*tar.Writer).Close)
	return append(a.content.Bytes(), member...), err
}

func (a *archive) pack(zipper *gzip.Writer, name string, content []byte, end func(*tar.Writer) error) ([]byte, error) {
	var member bytes.Buffer
	zipper.Reset(&member)
	files := tar.NewWriter(zipper)
	if err := files.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: a.time.Truncate(time.Second)}); err != nil {
		return nil, err
	}
	_, err := files.Write(content)
	err = errors.Join(err, end(files), zipper.Close())
	return member.Bytes(), err
}
