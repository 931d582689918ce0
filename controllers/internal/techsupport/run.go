package techsupport

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	libv1 "github.com/edict/edict/api/lib/v1beta1"
	"github.com/edict/edict/internal/fleet/selection"
	"github.com/edict/edict/internal/notify"
	"github.com/edict/edict/internal/problem"
)

const (
	sendAttempts = 3
	// longestPause is the most that a receiver may ask for, since the archive waits in memory.
	longestPause = time.Minute
)

// run collects, and sends to each method that the status has no entry for. save stores the status.
func (r *reconciler) run(ctx context.Context, support *libv1.Techsupport, receivers []*notify.Receiver, save func() error) error {
	status := &support.Status
	describe(support)
	if err := save(); err != nil {
		return err
	}
	var message *notify.Message
	for i, method := range support.Spec.DeliveryMethods {
		if slices.ContainsFunc(status.Deliveries, func(d libv1.Delivery) bool { return d.Name == method.Name }) {
			continue
		}
		if message == nil {
			found, err := r.collect(ctx, support)
			if err != nil {
				return err
			}
			if message, status.IncompleteClusters, status.FailureMessage = announce(support, found), found.incomplete, ""; len(found.gaps) > 0 {
				status.FailureMessage = "the archive is incomplete: " + problem.Join(found.gaps, 5)
			}
		}
		status.Deliveries = append(status.Deliveries, libv1.Delivery{Name: method.Name})
		if err := save(); err != nil {
			return err
		}
		delivery := &status.Deliveries[len(status.Deliveries)-1]
		if err := send(ctx, receivers[i], *message); ctx.Err() != nil {
			return ctx.Err()
		} else if delivery.Delivered = err == nil; err != nil {
			delivery.FailureMessage = err.Error()
		}
	}
	finish(status)
	return nil
}

func announce(support *libv1.Techsupport, found *findings) *notify.Message {
	began := support.Status.LastRunTime.UTC()
	// The generation tells two runs of one second apart.
	name := fmt.Sprintf("%s-%s-%d.tar.gz", selection.Shorten(support.Name, 100), began.Format("20060102T150405Z"), support.Status.LastRunGeneration)
	message := &notify.Message{
		ID: string(support.UID) + name, State: notify.Notice, Time: began, Title: "Techsupport " + support.Name,
		File: &notify.File{Name: name, Content: found.archive},
	}
	if len(found.gaps) > 0 {
		message.Title += ": incomplete, see " + errorsFile
	}
	return message
}

func send(ctx context.Context, receiver *notify.Receiver, message notify.Message) error {
	for attempt := 1; ; attempt++ {
		err := receiver.Send(ctx, message)
		pause := notify.RetryDelay(err, attempt)
		if err == nil || notify.IsPermanent(err) || attempt == sendAttempts || pause > longestPause {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

// finish sums up the deliveries.
func finish(status *libv1.TechsupportStatus) {
	var failures []string
	for i := range status.Deliveries {
		delivery := &status.Deliveries[i]
		if delivery.Delivered {
			continue
		} else if delivery.FailureMessage == "" {
			delivery.FailureMessage = "the hub was interrupted while it sent the archive, which may have arrived and is not sent again"
		}
		failures = append(failures, "delivery "+delivery.Name+": "+delivery.FailureMessage)
	}
	if status.LastRunStatus = libv1.RunCollected; failures != nil {
		status.LastRunStatus = libv1.RunFailed
		status.FailureMessage = strings.TrimSuffix(problem.Join(failures, 5)+"; "+status.FailureMessage, "; ")
	}
}
