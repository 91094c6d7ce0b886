package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const wide, tall = 1200, 800

// A browser is one tab of Chromium.
type browser struct {
	t   *testing.T
	tab context.Context

	mu       sync.Mutex
	requests []string // the URL of each
	errors   []string // exceptions, and whatever the page's policy had to block
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("NSD_BROWSER") != "1" {
		t.Skip("chromium is not on PATH")
	}
	check(t, err)
	_, err = os.ReadDir("../../transport/ui") // so that the test cache sees a changed page
	check(t, err)

	tab, cancel := chromedp.NewContext(t.Context(), chromedp.WithAllocatorOptions(
		chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.IgnoreCertErrors, // a test makes its own authority
		// These keep all traffic on loopback.
		chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"),
	))
	t.Cleanup(cancel)
	b := &browser{t: t, tab: tab}
	check(t, chromedp.Listen(tab, b.record))
	b.resize(wide, tall)
	return b
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, testcluster.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	check(b.t, err)
	return result
}

// call sends a command for which chromedp has no action.
func call[P, R any](b *browser, command cdp.Command[P, R], params P) {
	b.t.Helper()
	run(b, func(ctx context.Context, tab *chromedp.Target) (R, error) { return cdp.Call(ctx, tab, command, params) })
}

func (b *browser) record(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		if e.Entry.Level == log.EntryLevelError && e.Entry.Source != log.EntrySourceNetwork {
			b.errors = append(b.errors, e.Entry.Text)
		}
	}
}

// seen returns the requests and the errors so far.
func (b *browser) seen() (requests, errors []string) {
	b.eval("0") // earlier events arrive before its reply
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests, b.errors
}

// forgetErrors drops the errors so far that hold part.
func (b *browser) forgetErrors(part string) {
	b.seen()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.errors = slices.DeleteFunc(b.errors, func(message string) bool { return strings.Contains(message, part) })
}

func (b *browser) open(url string) {
	b.t.Helper()
	run(b, chromedp.Navigate(url))
}

// eval returns the value of a JavaScript expression, as text.
func (b *browser) eval(format string, args ...any) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
}

// sees waits until an element is visible and shows all of the texts.
func (b *browser) sees(selector string, texts ...string) {
	b.t.Helper()
	testcluster.Eventually(b.t, selector, func() error {
		shown := b.eval(`(e => e?.checkVisibility() ? e.innerText : "")(document.querySelector(%q))`, selector)
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				_, errors := b.seen()
				return fmt.Errorf("%q is not in %.2000q; the page's errors: %q", text, shown, errors)
			}
		}
		return nil
	})
}

// counts waits until n elements match.
func (b *browser) counts(selector string, n int) {
	b.t.Helper()
	testcluster.Eventually(b.t, fmt.Sprint(n, " of ", selector), func() error {
		if got := b.eval(`document.querySelectorAll(%q).length`, selector); got != fmt.Sprint(n) {
			return fmt.Errorf("there are %s", got)
		}
		return nil
	})
}

// until waits until a JavaScript expression is true.
func (b *browser) until(format string, args ...any) {
	b.t.Helper()
	testcluster.Eventually(b.t, fmt.Sprintf(format, args...), func() error {
		if got := b.eval(format, args...); got != "true" {
			return fmt.Errorf("it is %s", got)
		}
		return nil
	})
}

// holds checks that a JavaScript expression is true now.
func (b *browser) holds(format string, args ...any) {
	b.t.Helper()
	if got := b.eval(format, args...); got != "true" {
		b.t.Errorf("%s is %s", fmt.Sprintf(format, args...), got)
	}
}

// refresh spares a test the wait for the page's next poll.
func (b *browser) refresh() { b.eval(`document.dispatchEvent(new Event("visibilitychange"))`) }

// eagerly refreshes the page often while wait runs.
func (b *browser) eagerly(wait func()) {
	b.eval(`window.eager = setInterval(() => document.dispatchEvent(new Event("visibilitychange")), 200)`)
	wait()
	b.eval(`clearInterval(eager)`)
}

// href returns where a link leads.
func (b *browser) href(selector string) string {
	b.t.Helper()
	b.until(`document.querySelector(%q) != null`, selector)
	return b.eval(`document.querySelector(%q).href`, selector)
}

// follows clicks a link to another page, and waits for that.
func (b *browser) follows(selector string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, testcluster.Patience)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(selector)))
	check(b.t, err)
}

// reloads does something that makes the page load anew, and waits for that.
func (b *browser) reloads(cause func()) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, testcluster.Patience)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, func(context.Context, *chromedp.Target) (none struct{}, _ error) {
		cause()
		return none, nil
	})
	check(b.t, err)
}

// settle waits until the browser has laid out and painted what has changed.
func (b *browser) settle() {
	run(b, chromedp.Evaluate[bool](`(async () => {
		for (let i = 0; i < 4; i++) await new Promise(requestAnimationFrame);
		return true;
	})()`, chromedp.EvalAwaitPromise))
}

func (b *browser) press(keys ...string) { run(b, chromedp.KeyEvent(strings.Join(keys, ""))) }

func (b *browser) resize(width, height int64) { run(b, chromedp.EmulateViewport(width, height)) }

func (b *browser) click(selector string) { b.eval(`document.querySelector(%q).click()`, selector) }

// types replaces what a field holds.
func (b *browser) types(selector, text string) {
	b.eval(`(e => (e.focus(), e.select()))(document.querySelector(%q))`, selector)
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

// asked counts the requests so far whose URL holds part.
func (b *browser) asked(part string) (n int) {
	requests, _ := b.seen()
	for _, url := range requests {
		if strings.Contains(url, part) {
			n++
		}
	}
	return n
}

func (b *browser) screenshot(name string) {
	dir := os.Getenv("NSD_SCREENSHOTS")
	if dir == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		check(b.t, os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), run(b, chromedp.FullScreenshot(100)), 0o644))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
