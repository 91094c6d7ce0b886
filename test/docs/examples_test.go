package docs_test

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"
)

// quotation matches a line that links to an example and ends in a colon, and the code block below it.
var quotation = regexp.MustCompile("\\]\\(\\.\\./(examples/[^)]+)\\).*:\n\n```.*\n([^`]*)```")

func TestPagesQuoteTheExamplesAsTheyAre(t *testing.T) {
	quoted := 0
	for _, page := range pages(t, "docs/*.md") {
		text, err := fs.ReadFile(repo, page)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range quotation.FindAllStringSubmatch(string(text), -1) {
			quoted++
			if example, err := fs.ReadFile(repo, m[1]); !strings.Contains(string(example), m[2]) {
				t.Errorf("%s shows code that is not in %s (%v)", page, m[1], err)
			}
		}
	}
	if quoted == 0 {
		t.Error("no page quotes an example")
	}
}
