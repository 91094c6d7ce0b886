package jobinfo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
)

const (
	// markKey holds what tells the job from those of other clusters that have the same ID.
	markKey = "nsd/log-mark"
	// markFile, in a log folder, holds the mark of the job that has it.
	markFile = ".nsd-job"
	// markPatience is how long another process may take from creating that file to filling it.
	markPatience = 2 * time.Second
)

// LogFolder returns the job's own folder below dir, or nothing if dir is empty.
// That is dir/JOB_ID, unless the job of another cluster has been there first.
func LogFolder(ctx context.Context, notef launch.Notef, keys client.Meta, job uint32, dir string) string {
	if dir == "" {
		return ""
	}
	mark := strings.ToLower(rand.Text()[:8])
	agreed, err := Agree(ctx, notef, keys, markKey, []byte(mark))
	if value := string(agreed.Value); err == nil && len(value) == len(mark) && !strings.Contains(value, "/") {
		mark = value // or else, as at a full quota, this node keeps a folder to itself
	}
	if whole, err := filepath.Abs(dir); err == nil {
		dir = whole
	}
	folder := filepath.Join(dir, fmt.Sprint(job))
	if !claim(folder, mark) {
		folder += "-" + mark
	}
	return folder
}

// Agree sets a key unless another launcher has, and returns the one that counts.
func Agree(ctx context.Context, notef launch.Notef, keys client.Meta, key string, value []byte) (api.Meta, error) {
	return launch.UntilAnswered(ctx, notef, func() (api.Meta, error) {
		if _, err := keys.Create(ctx, key, value); !errors.Is(err, api.PreconditionFailed) {
			return api.Meta{Value: value}, err
		}
		return keys.Get(ctx, key)
	})
}

// claim reports whether the folder belongs to the job with that mark, as it does if it was free.
func claim(folder, mark string) bool {
	path := filepath.Join(folder, markFile)
	if os.MkdirAll(folder, 0o777) == nil && !holdsAFile(folder) {
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err == nil {
			_, err = file.WriteString(mark)
			return errors.Join(err, file.Close()) == nil
		}
	}
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if owner, err := os.ReadFile(path); err != nil || len(owner) > 0 || time.Since(began) > markPatience {
			return string(owner) == mark
		}
	}
}

func holdsAFile(folder string) (found bool) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if found = err == nil && entry.Type().IsRegular(); found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
