// Package sweep turns the rows of a table into tasks, and tasks back into a table.
//
// The servers know nothing of tables. A row's payload is a JSON object of its texts,
// and the job's metadata has a key for each header, which tells such a payload from
// any other JSON.
package sweep

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/internal/lazy"
)

// HeaderPrefix begins the key of each header in a job's metadata.
const HeaderPrefix = "nsd/header/"

// A Header is the names of a table's columns.
type Header []string

// Meta returns the key and the value that say that a job has rows with this header.
func (h Header) Meta() (key string, value []byte) {
	value, _ = json.Marshal(h) // the names are valid UTF-8
	return fmt.Sprintf("%s%x", HeaderPrefix, sha256.Sum256(value)), value
}

// A Row is a value for each column.
type Row struct {
	Header Header
	Values []string
}

func (r Row) payload() []byte {
	object := []byte{'{'}
	for i, name := range r.Header {
		object, _ = jsontext.AppendQuote(object, name) // both are valid UTF-8
		object, _ = jsontext.AppendQuote(append(object, ':'), r.Values[i])
		object = append(object, ',')
	}
	return append(object[:len(object)-1], '}')
}

// ParseRow reads a payload that has the form of a row. It is one only if the job has its header.
func ParseRow(payload []byte) (r Row, ok bool) {
	if !bytes.HasPrefix(payload, []byte(`{"`)) {
		return Row{}, false
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(payload))
	_, _ = tokens.ReadToken() // the brace
	for tokens.PeekKind() == '"' {
		text, err := tokens.ReadToken()
		switch {
		case err != nil:
			return Row{}, false
		case len(r.Header) == len(r.Values):
			r.Header = append(r.Header, text.String())
		default:
			r.Values = append(r.Values, text.String())
		}
	}
	if len(r.Values) == 0 || len(r.Header) != len(r.Values) || !bytes.Equal(r.payload(), payload) {
		return Row{}, false
	}
	return r, true
}

// Replacements returns each {column} followed by its value, for [strings.NewReplacer].
func (r Row) Replacements() (pairs []string) {
	for i, name := range r.Header {
		pairs = append(pairs, "{"+name+"}", r.Values[i])
	}
	return pairs
}

var bracedWord = lazy.Regexp(`\$?\{[\pL\pN_][\pL\pN_ .-]*\}`)

// Unknown returns each {word} in args that is no column. It passes over a shell's ${variable}.
func (h Header) Unknown(args []string) (words []string) {
	for _, word := range bracedWord().FindAllString(strings.Join(args, "\n"), -1) {
		if word[0] != '$' && !slices.Contains(h, word[1:len(word)-1]) {
			words = append(words, word)
		}
	}
	return words
}
