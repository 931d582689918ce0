// Package pull carries orders from the hub to the agent of a cluster that it cannot reach, and reports back. Each such cluster has a
// mailbox: a namespace on the management cluster that only its agent may read. What orders and reports mean is left to their topics.
package pull

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
	"k8s.io/apimachinery/pkg/types"

	edictv1 "github.com/edict/edict/api/edict/v1alpha1"
	"github.com/edict/edict/internal/kube"
	"github.com/edict/edict/internal/kube/object"
)

// format goes up whenever an order or a report changes its meaning. Across formats, only ClusterTopic is understood, which upgrades the agent.
const format = 1

const (
	// ClusterTopic has the heartbeat. It is also the name of its AgentReport.
	ClusterTopic = "cluster"
	// UIDPrefix precedes the UID of a cluster in pull mode, which is only that cluster's word, and must not pass for another's.
	UIDPrefix = "pull-"
	// Account is the agent's ServiceAccount, both in its mailbox and in its cluster.
	Account = "edict-agent"
	// bundleFile is in the mailbox, and a copy of it in the agent's own namespace. The files that it names have filePrefix.
	bundleFile, filePrefix = "bundle", "bundle-"

	// maxPackedReport fits in a custom resource as base64, and maxReport bounds the work that one cluster can cause the hub.
	maxPackedReport, maxReport = 1000 << 10, 16 << 20
)

var agentReports = kube.Resource{GroupVersionResource: edictv1.GroupVersion.WithResource("agentreports"), Kind: "AgentReport", Namespaced: true}

// MailboxOf follows a registration's UID, so that the agent of an earlier namesake gets nothing of it.
func MailboxOf(registration types.UID) string {
	return edictv1.MailboxPrefix + object.Digest(string(registration))[:16]
}

// HomeOf is the agent's namespace in its cluster.
func HomeOf(registration types.NamespacedName) string {
	return edictv1.AgentPrefix + object.Digest(registration.Namespace, registration.Name)[:16]
}

// bundle is all that the hub wants of one cluster. It is replaced whole.
type bundle struct {
	Format  int
	Version int64
	// Mailbox tells the agent's copy from that of an earlier registration.
	Mailbox string
	// Cluster is the one that is served. An agent in any other follows no order but that of ClusterTopic.
	Cluster Identity
	Orders  map[string]order
}

// Identity is a cluster's UID, and when the manifest was made that it runs its agent from, in nanoseconds.
type Identity struct {
	UID        string
	Registered int64
}

type order struct {
	Content json.RawMessage
	Files   []string `json:",omitempty"`
	// Report is the UID of the AgentReport, so that the agent fills one that has been made anew.
	Report types.UID
}

type report struct {
	Format  int
	Cluster string
	Content json.RawMessage
}

func reportName(topic string) string {
	if topic == ClusterTopic {
		return topic
	}
	return "report-" + object.Digest(topic)[:16]
}

// ErrTooLarge is for a report that has to be cut.
var ErrTooLarge = fmt.Errorf("it takes more than %d MiB, or %d KiB compressed", maxReport>>20, maxPackedReport>>10)

// The options of both are valid.
var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
		return e
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxReport))
		return d
	})
)

func pack(cluster string, content any) ([]byte, error) {
	text := object.JSON(report{format, cluster, json.RawMessage(object.JSON(content))})
	packed := packer().EncodeAll([]byte(text), nil)
	if len(text) > maxReport || len(packed) > maxPackedReport {
		return nil, ErrTooLarge
	}
	return packed, nil
}

func unpack(packed []byte) (r report, _ error) {
	text, err := unpacker().DecodeAll(packed, nil)
	if err != nil || json.Unmarshal(text, &r) != nil {
		return r, errors.New("it is damaged, or too large")
	}
	return r, nil
}
