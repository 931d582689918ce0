// Package notify delivers one message to one receiver: a webhook, Alertmanager,
// a chat service, a mail server or the management cluster's Events. A message
// with a file goes to a chat service, a mail server or an SFTP server.
//
//	receiver, err := notifier.Open(ctx, subscription, owner, notification)
//	err = receiver.Send(ctx, message)
//
// Send makes one attempt, with a deadline. Queues and retries are the caller's,
// and RetryDelay says how long to wait. An error's text is fit for status: it
// holds no token, URL or host, and stays the same while its cause does.
package notify
