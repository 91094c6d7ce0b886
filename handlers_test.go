package nsd_test

import (
	"bytes"
	"context"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"strings"

	"github.com/nsd/nsd"
)

func ExampleServer_Handle() {
	dir, err := os.MkdirTemp("", "nsd-example-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	server, err := nsd.Start(nsd.Config{
		ID: "a", DataDir: dir, HTTP: "127.0.0.1:0", Raft: "127.0.0.1:0",
		Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()

	err = server.Handle("shout", func(_ context.Context, body []byte) ([]byte, error) {
		return bytes.ToUpper(body), nil
	})
	if err != nil {
		log.Panic(err)
	}

	resp, err := http.Post("http://"+server.HTTPAddr()+"/v1/handlers/shout", "text/plain", strings.NewReader("hello"))
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	if _, err := io.Copy(os.Stdout, resp.Body); err != nil {
		log.Panic(err)
	}
	// Output: HELLO
}
