package sweep

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/internal/lazy"
)

// FieldsKey is the key in a job's metadata which says that its tasks write $NSD_RESULT_FILE.
const FieldsKey = "nsd/result-fields"

// Python writes these words for a loss that has diverged, though JSON has no such numbers.
var stringOrNotFinite = lazy.Regexp(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// fieldsOf returns the fields of a result that is a JSON object. A text loses its quotes,
// null is empty, and any other value stays JSON. A malformed result only begins like one.
func fieldsOf(result []byte) (r Row, malformed bool) {
	if result = bytes.TrimSpace(bytes.TrimPrefix(result, []byte("\ufeff"))); !bytes.HasPrefix(result, []byte("{")) {
		return Row{}, false
	}
	object := jsontext.Value(result)
	if !object.IsValid() {
		object = stringOrNotFinite().ReplaceAllFunc(result, func(word []byte) []byte {
			if word[0] == '"' {
				return word
			}
			return []byte(`"` + string(word) + `"`)
		})
	}
	if !object.IsValid() {
		return Row{}, true
	}
	// So nothing below can fail.
	tokens := jsontext.NewDecoder(bytes.NewBuffer(object))
	_, _ = tokens.ReadToken()
	for tokens.PeekKind() == '"' {
		name, _ := tokens.ReadToken()
		r.Header = append(r.Header, name.String())
		raw, _ := tokens.ReadValue()
		value := raw.Clone()
		switch value.Kind() {
		case '"':
			value, _ = jsontext.AppendUnquote(nil, value)
		case 'n':
			value = nil
		default:
			_ = value.Compact()
		}
		r.Values = append(r.Values, string(value))
	}
	return r, false
}
