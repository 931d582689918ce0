package helm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"time"

	"github.com/klauspost/compress/gzip"
	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Records are in the format of Helm's Secret driver, which is not used because it
// takes no context, cannot tell a size in advance, and overwrites others' changes.
const (
	recordType = "helm.sh/release.v1"
	recordKey  = "release"
	// recordHeadroom is kept free for what a record gains later: hook times and a failure.
	recordHeadroom  = 4 << 10
	maxUnpackedSize = 256 << 20
)

var errCorrupt = errors.New("the record cannot be decoded")

// encode packs a release, trying the slower compression only when it has to. The standard library would take three times as long.
func (s *session) encode(ctx context.Context, content any) (data []byte, err error) {
	err = s.charts.gate.run(ctx, func() error {
		for _, level := range []int{gzip.DefaultCompression, gzip.BestCompression} {
			var packed bytes.Buffer
			writer, err := gzip.NewWriterLevel(&packed, level)
			if err != nil {
				return err
			}
			if err := errors.Join(json.NewEncoder(writer).Encode(content), writer.Close()); err != nil {
				return err
			}
			if data = base64.StdEncoding.AppendEncode(nil, packed.Bytes()); fits(data) {
				break
			}
		}
		return nil
	})
	return data, err
}

func fits(data []byte) bool { return len(data)+recordHeadroom <= corev1.MaxSecretSize }

func decode(data []byte, content any) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, data)
	if err != nil {
		return err
	}
	var reader io.Reader = bytes.NewReader(packed)
	if bytes.HasPrefix(packed, []byte{0x1f, 0x8b}) {
		if reader, err = gzip.NewReader(reader); err != nil {
			return err
		}
	}
	return json.NewDecoder(io.LimitReader(reader, maxUnpackedSize)).Decode(content)
}

func (s *session) readRecord(ctx context.Context, r *record, content any) error {
	var secret corev1.Secret
	if err := s.conn.Read(ctx, &secret, "/api/v1/namespaces", s.namespace, "secrets", r.Name); err != nil || secret.Name == "" {
		return fmt.Errorf("read revision %d: %w", r.revision, cmp.Or(err, errOvertaken))
	}
	return s.charts.gate.run(ctx, func() error {
		if err := decode(secret.Data[recordKey], content); err != nil {
			return fmt.Errorf("%s: %w: %w", s.recordAddress(r.Name).identity, errCorrupt, err)
		}
		return nil
	})
}

func (s *session) readRelease(ctx context.Context, r *record) (*release.Release, error) {
	stored := &release.Release{}
	if err := s.readRecord(ctx, r, stored); err != nil {
		return nil, err
	}
	if stored.Info == nil || stored.Chart == nil || stored.Chart.Metadata == nil {
		return nil, fmt.Errorf("%s: %w: it names no chart", s.recordAddress(r.Name).identity, errCorrupt)
	}
	return stored, nil
}

// createRecord fails if the revision exists, which is how Helm clients exclude each other.
func (s *session) createRecord(ctx context.Context, rel *release.Release, data []byte) (*record, error) {
	labels := map[string]string{
		"name": rel.Name, "owner": "helm", "status": string(rel.Info.Status), "version": strconv.Itoa(rel.Version),
		"createdAt": strconv.FormatInt(time.Now().Unix(), 10),
	}
	maps.Copy(labels, rel.Labels)
	name := fmt.Sprintf("sh.helm.release.v1.%s.v%d", rel.Name, rel.Version)
	reply, err := s.conn.Create(ctx, s.recordAddress(name).kube(), recordBody(metav1.ObjectMeta{Name: name, Labels: labels}, data), false)
	if err != nil {
		return nil, fmt.Errorf("record revision %d: %w", rel.Version, err)
	}
	r := &record{revision: rel.Version}
	s.history, s.changed = append(s.history, r), true
	return r, r.update(reply)
}

func recordBody(metadata metav1.ObjectMeta, data []byte) map[string]any {
	return map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": recordType, "data": map[string][]byte{recordKey: data}}
}

// updateRecord stores content, unless someone else has changed the revision's status meanwhile.
func (s *session) updateRecord(ctx context.Context, r *record, status release.Status, content any) error {
	data, err := s.encode(ctx, content)
	if err != nil {
		return err
	}
	at := s.recordAddress(r.Name)
	live, err := s.metadataOf(ctx, at)
	if err != nil {
		return err
	}
	if live == nil || live.UID != r.UID || live.Labels["status"] != string(r.status()) {
		return fmt.Errorf("revision %d: %w", r.revision, errOvertaken)
	}
	metav1.SetMetaDataLabel(&live.ObjectMeta, "status", string(status))
	metav1.SetMetaDataLabel(&live.ObjectMeta, "modifiedAt", strconv.FormatInt(time.Now().Unix(), 10))
	reply, err := s.conn.Replace(ctx, at.kube(), recordBody(live.ObjectMeta, data), false)
	if err != nil {
		return fmt.Errorf("mark revision %d %s: %w", r.revision, status, err)
	}
	return r.update(reply)
}

var errOvertaken = errors.New("someone else changed or deleted its record meanwhile")

// setStatus changes an earlier revision, keeping the fields that another version of Helm wrote.
func (s *session) setStatus(ctx context.Context, r *record, status release.Status, description string) error {
	var content map[string]json.RawMessage
	var info map[string]any
	err := s.readRecord(ctx, r, &content)
	if err != nil && !errors.Is(err, errCorrupt) {
		return err
	}
	if err != nil || json.Unmarshal(content["info"], &info) != nil || info == nil {
		return s.relabel(ctx, r, map[string]string{"status": string(status)})
	}
	if info["status"] = status; description != "" {
		info["description"] = description
	}
	if content["info"], err = json.Marshal(info); err != nil {
		return err
	}
	return s.updateRecord(ctx, r, status, content)
}
