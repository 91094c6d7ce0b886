package transport

import (
	"cmp"
	"embed"
	"mime"
	"net/http"
	"path"
	"slices"

	"github.com/nsd/nsd/api"
)

//go:embed ui
var pageFiles embed.FS

// pagePath is one of the few paths that may end in a slash.
const pagePath = "/ui/"

// pagePolicy lets the page use its own files and this API, and nothing else. With
// no trusted types, the browser refuses to turn any string into markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// pageRoutes serve the status page. Its files hold no data, so they need no token.
func pageRoutes() []route {
	return []route{
		{pattern: "GET /{$}", handle: toPage, needs: anyone},
		{pattern: "GET /ui", handle: toPage, needs: anyone},
		{pattern: "GET /ui/{$}", handle: pageFile, needs: anyone},
		{pattern: "GET /ui/{file}", handle: pageFile, needs: anyone},
	}
}

// opensPage reports whether a browser is following a link to the page. Any site may
// have one, as it learns nothing from the tab that opens.
func opensPage(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" &&
		slices.Contains([]string{"/", "/ui", pagePath, pagePath + "index.html"}, r.URL.Path)
}

func toPage(c *call) error {
	c.w.Header().Set("Location", "ui/") // relative, to work under a proxy's prefix
	c.send(http.StatusFound, textType, []byte("The status page is at /ui/, and the API is described at /openapi.yaml.\n"))
	return nil
}

func pageFile(c *call) error {
	contentType, body, err := readPageFile(c.w, c.r)
	if err == nil {
		c.send(http.StatusOK, contentType, body)
	}
	return err
}

// readPageFile returns the file that r asks for, and sets the headers that go with it.
func readPageFile(w http.ResponseWriter, r *http.Request) (contentType []string, body []byte, err error) {
	name := cmp.Or(r.PathValue("file"), "index.html")
	if body, err = pageFiles.ReadFile("ui/" + name); err != nil {
		return nil, nil, api.NotFound.Errorf("the status page has no file %q; open %s", clip(name), pagePath)
	}
	w.Header().Set("Content-Security-Policy", pagePolicy)
	w.Header().Set("Cache-Control", "no-cache") // an upgrade must not mix old files with new
	return []string{mime.TypeByExtension(path.Ext(name))}, body, nil
}
