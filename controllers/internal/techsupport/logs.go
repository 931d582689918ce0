package techsupport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/edict/edict/internal/kube"
)

const (
	logLines, logBytes = 10000, 4 << 20
	// leastRoom is what a share needs for another log to be worth a request.
	leastRoom = 16 << 10
)

// logs reads each container of a Pod that has run, and its run before a restart. It fails only with what would fail the next Pod too.
func (s *site) logs(ctx context.Context, body map[string]any, sinceSeconds *int64) error {
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(body, &pod); err != nil {
		return err
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		for _, previous := range []bool{false, true} {
			if previous && container.LastTerminationState.Terminated == nil || !previous && container.State.Waiting != nil {
				continue
			}
			err := s.log(ctx, &pod, &corev1.PodLogOptions{Container: container.Name, Previous: previous, SinceSeconds: sinceSeconds})
			if apierrors.IsForbidden(err) || kube.IsUnreachable(err) || ctx.Err() != nil || errors.Is(err, errFull) && s.folder.room < leastRoom {
				return cmp.Or(err, ctx.Err())
			}
			s.note(fmt.Sprintf("the log of %s in Pod %s/%s", container.Name, pod.Namespace, pod.Name), err)
		}
	}
	return nil
}

func (s *site) log(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions) error {
	options.Timestamps, options.TailLines, options.LimitBytes = true, new(int64(logLines)), new(int64(logBytes))
	text, err := s.conn.Log(ctx, client.ObjectKeyFromObject(pod), options)
	if err != nil {
		return err
	}
	if len(text) >= logBytes {
		text = fmt.Appendf(text[:logBytes], "\n(cut here, at %d MiB; set sinceSeconds to get the later lines)\n", logBytes>>20)
	} else if bytes.Count(text, []byte("\n")) >= logLines {
		text = append(fmt.Appendf(nil, "(only the last %d lines)\n", logLines), text...)
	}
	name := options.Container + ".log"
	if options.Previous {
		name = options.Container + ".previous.log"
	}
	return s.folder.add(text, "logs", pod.Namespace, pod.Name, name)
}
