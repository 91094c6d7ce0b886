package transport

import (
	"cmp"
	"embed"
	"mime"
	"net/http"
	"path"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/fsm"
)

//go:embed ui
var pageFiles embed.FS

// pagePath is the one path but "/" that may end in a slash.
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

func toPage(c *call) error {
	c.w.Header().Set("Location", "ui/") // relative, to work under a proxy's prefix
	c.send(http.StatusFound, textType, []byte("The status page is at /ui/, and the API is described at /openapi.yaml.\n"))
	return nil
}

func pageFile(c *call) error {
	name := cmp.Or(c.r.PathValue("file"), "index.html")
	body, err := pageFiles.ReadFile("ui/" + name)
	if err != nil {
		return api.NotFound.Errorf("the status page has no file %q; open %s", clip(name), pagePath)
	}
	c.w.Header().Set("Content-Security-Policy", pagePolicy)
	c.w.Header().Set("Cache-Control", "no-cache") // an upgrade must not mix old files with new
	c.send(http.StatusOK, []string{mime.TypeByExtension(path.Ext(name))}, body)
	return nil
}

// A space says how full one range of IDs is.
type space struct {
	Space string `json:"space"`
	Used  uint32 `json:"used"`
	Left  uint32 `json:"left"`
}

type spaces struct {
	Spaces []space `json:"spaces"`
}

// getSpaces works on a view, since it visits every cell and job.
func getSpaces(c *call, req reading[none]) (spaces, error) {
	if err := c.catchUp(req.Stale); err != nil {
		return spaces{}, err
	}
	return spacesOf(c.backend.Machine().View()), nil
}

func spacesOf(s *fsm.State) spaces {
	left := s.IDsLeft()
	row := func(name string, first, limit uint32) space {
		return space{Space: name, Used: limit - first + 1 - left[name], Left: left[name]}
	}
	return spaces{[]space{
		row("tag", api.FirstTag, s.Limits.MaxTag),
		row("type", 0, s.Limits.MaxType),
		row("cell", 0, s.Limits.MaxCell),
		row("node", 0, s.Limits.MaxNode),
		row("job", 0, s.Limits.MaxJob),
		row("vpid", 0, s.Limits.MaxVpid),
	}}
}
