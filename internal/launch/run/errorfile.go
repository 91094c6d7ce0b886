package run

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	errorFileVariable = "TORCHELASTIC_ERROR_FILE"
	maxErrorFileBytes = 1 << 20
)

// withException adds to err the exception that PyTorch's @record has saved at path, if any.
func withException(err error, path string) error {
	file, missing := os.Open(path)
	if missing != nil {
		return err
	}
	defer file.Close()
	var saved struct{ Message struct{ Message string } }
	if json.NewDecoder(io.LimitReader(file, maxErrorFileBytes)).Decode(&saved) != nil || saved.Message.Message == "" {
		return err
	}
	line, _, _ := strings.Cut(saved.Message.Message, "\n")
	return fmt.Errorf("%w (%.500s)", err, line)
}
