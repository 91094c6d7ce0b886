package storage

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/nsd/nsd/internal/table/record"
)

// A cause is an error of the system that is no fault of the disk itself.
type cause struct {
	errno   syscall.Errno
	passing bool // it may go away with no help
	advice  string
}

var causes = []cause{
	{syscall.EMFILE, true, "the process is out of file descriptors: raise its limit (ulimit -n, or LimitNOFILE under systemd)"},
	{syscall.ENFILE, true, "the machine is out of file descriptors: close other programs, or raise fs.file-max"},
	{syscall.ENOMEM, true, "the process is out of address space or memory: raise its limit (ulimit -v, or LimitAS under systemd), or free some memory"},
	{syscall.ENOSPC, true, "the file system needs more free space, or more inodes"},
	{syscall.EDQUOT, true, "the user's disk quota is used up: delete files, or have it raised"},
	{syscall.EFBIG, false, "raise the limit on a file's size (ulimit -f)"},
	{syscall.EROFS, false, "mount the file system for writing, or use another folder"},
	{syscall.EACCES, false, permissionsAdvice},
	{syscall.EPERM, false, permissionsAdvice},
	{syscall.ENOTDIR, false, "a part of that path is a file: give a folder"},
}

const permissionsAdvice = "run nsd as the folder's owner, or change the permissions of the folder and its files"

// causeOf also reads err's text, which is all that bbolt and Raft keep of some errors.
func causeOf(err error) cause {
	for _, c := range causes {
		if errors.Is(err, c.errno) || strings.HasSuffix(err.Error(), c.errno.Error()) {
			return c
		}
	}
	return cause{advice: "check the disk, then start nsd again"}
}

// Advice says what to do about a folder's error that is not damage.
func Advice(err error) string {
	if errors.Is(err, record.ErrNewer) {
		return "run that release, or a later one"
	}
	return causeOf(err).advice
}

// A fault is an error that already says what to do.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

func (d *disk) explain(action string, err error) error {
	if _, explained := errors.AsType[fault](err); explained {
		return err
	}
	advice := Advice(err)
	if errors.Is(err, record.ErrDamaged) && !errors.Is(err, record.ErrNewer) {
		advice = "if the other servers have a quorum, move the folder away and start this server again, " +
			"and it copies their state; if not, restore a backup"
	}
	return fault{fmt.Errorf("data folder %s: cannot %s: %w; %s", d.dir, action, err, advice)}
}
