// Package docs_test checks the links of the README and the manual, and what they quote from the examples.
package docs_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	repo = os.DirFS("../..")

	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)]*)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose returns a page without its code blocks.
func prose(t *testing.T, files fs.FS, page string) string {
	t.Helper()
	text, err := fs.ReadFile(files, page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

// links returns the targets of a page's links and images.
func links(text string) (targets []string) {
	for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(text, ""), -1) {
		targets = append(targets, m[1])
	}
	return targets
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(text string) (names []string) {
	for _, m := range heading.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(m[1], "")), " ", "-"))
	}
	return names
}

// brokenLinks returns a page's links to files or headings that do not exist.
func brokenLinks(t *testing.T, files fs.FS, page string) (broken []string) {
	t.Helper()
	for _, target := range links(prose(t, files, page)) {
		if strings.Contains(target, "://") {
			continue
		}
		file, anchor, _ := strings.Cut(target, "#")
		if file == "" {
			file = path.Base(page)
		}
		file = path.Join(path.Dir(page), file)
		if _, err := fs.Stat(files, file); err != nil || anchor != "" && !slices.Contains(anchors(prose(t, files, file)), anchor) {
			broken = append(broken, target)
		}
	}
	return broken
}

func pages(t *testing.T, pattern string) []string {
	t.Helper()
	found, err := fs.Glob(repo, pattern)
	if len(found) == 0 {
		t.Fatalf("no page matches %s (%v)", pattern, err)
	}
	return found
}

func TestLinksResolve(t *testing.T) {
	for _, page := range slices.Concat(pages(t, "*.md"), pages(t, "docs/*.md"), pages(t, "testdata/*/*.md")) {
		for _, target := range brokenLinks(t, repo, page) {
			t.Errorf("%s links to %s, which does not exist", page, target)
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	_, index, _ := strings.Cut(prose(t, repo, "README.md"), "\n## Manual\n")
	for _, page := range pages(t, "docs/*.md") {
		if !slices.Contains(links(index), page) {
			t.Errorf("the README's index lacks %s", page)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"b.md": {Data: []byte("## `nsd run`, re-formed?\n```sh\n# comment\n```\n")},
		"docs/a.md": {Data: []byte("# Top\n[1](#top) [2](../b.md#nsd-run-re-formed) [3](https://example.com/#x) `f[4](code)`\n" +
			"[5](b.md) [6](#gone) [`7`](../b.md#comment)\n")},
	}
	if got, want := fmt.Sprint(brokenLinks(t, files, "docs/a.md")), "[b.md #gone ../b.md#comment]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
