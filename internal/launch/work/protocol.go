package work

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/proc"
)

// A conversation is the worker's end of the protocol of persistent programs, which
// docs/executor.md describes. When the program is gone, its errors are those of the pipes.
type conversation struct {
	tasks   io.Writer
	answers *bufio.Reader
}

// A protocolError leaves the program in a state that is not known.
type protocolError struct{ error }

// A refusal is the answer of a program that has failed a task, and goes on.
type refusal string

func (r refusal) Error() string { return string(r) }

func (c conversation) awaitReady() error {
	line, err := c.line()
	if err == nil && line != "ready" {
		return protocolError{fmt.Errorf(`the program wrote %.80q to descriptor 4, in place of the line "ready"; `+
			"if it has answered before, check the count of bytes", line)}
	}
	return err
}

// ask hands over a task, and copies its result.
func (c conversation) ask(a api.Attempt, result io.Writer) error {
	if _, err := c.tasks.Write(append(fmt.Appendf(nil, "%d %d %d\n", a.Task, a.Attempt, len(a.Payload)), a.Payload...)); err != nil {
		return err
	}
	line, err := c.line()
	if err != nil {
		return err
	}
	word, count, _ := strings.Cut(line, " ")
	size, err := strconv.ParseUint(strings.TrimSpace(count), 10, 63)
	switch {
	case line == "ready":
		return protocolError{errors.New("the program asked for another task, and has not answered this one; " +
			"an answer goes to descriptor 4, and standard output is only a log")}
	case err != nil || word != "done" && word != "failed":
		return protocolError{fmt.Errorf(`the program wrote %.80q to descriptor 4, in place of the line "done BYTES" or "failed BYTES"`, line)}
	case word == "done":
		_, err = io.CopyN(result, c.answers, int64(size))
		return err
	}
	why := &proc.Tail{Limit: tailBytes}
	if _, err = io.CopyN(why, c.answers, int64(size)); err != nil {
		return err
	}
	return refusal(strings.TrimSuffix("the program failed it: "+why.String(), ": "))
}

// line skips empty ones, such as a line feed after a result. It cuts one that is too long for the protocol.
func (c conversation) line() (string, error) {
	for {
		line, err := c.answers.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			return string(line), nil
		}
		if text := strings.TrimSpace(string(line)); text != "" || err != nil {
			return text, err
		}
	}
}
