// Package lines reads a text file line by line, as any editor may have saved it.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// What a file may hold, since its lines are kept in memory. A pipe may never end.
const (
	MaxFileBytes = 256 << 20
	MaxLines     = 4_000_000
)

// ReadFile is [os.ReadFile] for a file of at most maxMiB.
func ReadFile(path string, maxMiB int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(maxMiB)<<20+1))
	if len(data) > maxMiB<<20 {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxMiB)
	}
	return data, err
}

// Read calls use for each line in a file or, for "-", on standard input. It skips
// those that are empty or all spaces. An error names the file and the line.
func Read(path string, maxBytes int, use func(line string) error) error {
	f, err := open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return scan(f, Source(path), maxBytes, func(line string) error {
		if strings.TrimSpace(line) == "" {
			return nil
		}
		return use(line)
	})
}

func open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

// Source returns what a message calls the file.
func Source(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// ReadText returns all of a file or, for "-", of standard input, for a reader with its own idea of a line.
// If the first line ends in a carriage return alone, as Excel for the Mac saves it, each becomes a line feed.
func ReadText(path string) (string, error) {
	f, err := open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	decoded, isUTF16 := decode(f)
	var all strings.Builder
	_, err = io.Copy(&all, io.LimitReader(decoded, MaxFileBytes+1))
	text := all.String()
	if end := strings.IndexAny(text, "\r\n"); end >= 0 && !strings.HasPrefix(strings.TrimLeft(text[end:], "\r"), "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	switch {
	case err != nil:
	case len(text) > MaxFileBytes || strings.Count(text, "\n") > MaxLines:
		err = errTooLarge
	case isUTF16 && strings.Contains(text, "\ufffd"):
		err = errBadUTF16
	default:
		return text, nil
	}
	return "", fmt.Errorf("%s: %w", Source(path), err)
}

var (
	errTooLarge = fmt.Errorf("the limit is %d lines and %d MiB; split the file", MaxLines, MaxFileBytes>>20)
	errBadUTF16 = errors.New("it is not valid UTF-16; save the file as UTF-8")
)

func decode(r io.Reader) (_ io.Reader, isUTF16 bool) {
	raw := bufio.NewReader(r)
	start, _ := raw.Peek(1) // the reader meets any error again
	// Nop leaves invalid UTF-8 for the caller to refuse, where a decoder would replace it.
	return transform.NewReader(raw, unicode.BOMOverride(transform.Nop)), len(start) == 1 && start[0] >= 0xFE
}

func scan(r io.Reader, source string, maxBytes int, use func(line string) error) error {
	decoded, isUTF16 := decode(r)
	lines := bufio.NewScanner(decoded)
	lines.Buffer(nil, maxBytes+len("\r\n"))
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, _ := bufio.ScanLines(data, atEOF)
		if advance == 0 && len(data) > maxBytes+len("\r") {
			return 0, nil, checkLine(data, maxBytes, isUTF16) // no end is in sight
		}
		return advance, line, checkLine(line, maxBytes, isUTF16)
	})
	number := 1
	for size := 0; lines.Scan(); number++ {
		if size += len(lines.Bytes()) + 1; size > MaxFileBytes || number > MaxLines {
			return fmt.Errorf("%s, line %d: %w", source, number, errTooLarge)
		}
		if err := use(lines.Text()); err != nil {
			return fmt.Errorf("%s, line %d: %w", source, number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s, line %d: %w", source, number, err)
	}
	return nil
}

// checkLine refuses a line that may not be what its writer meant.
func checkLine(line []byte, maxBytes int, fromUTF16 bool) error {
	switch {
	case bytes.ContainsRune(bytes.TrimSuffix(line, []byte("\r")), '\r'):
		return errors.New("it has a carriage return with no line feed; save the file with LF or CRLF line ends")
	case len(line) > maxBytes:
		return fmt.Errorf("it is longer than the limit of %d bytes", maxBytes)
	case bytes.HasPrefix(line, []byte("\ufeff")):
		return errors.New("it begins with a byte-order mark, as where two files were joined; remove the mark")
	case fromUTF16 && bytes.Contains(line, []byte("\ufffd")):
		// The decoder puts this in the place of whatever it cannot read.
		return errBadUTF16
	}
	return nil
}
