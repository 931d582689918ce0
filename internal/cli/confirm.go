package cli

import (
	"bufio"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

// awaitYes reads the answer to a question. Any other than yes gives an error with the text declined.
func awaitYes(command *cobra.Command, declined string) error {
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-command.Context().Done():
		return command.Context().Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New(declined)
		}
		return nil
	}
}
