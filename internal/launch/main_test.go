package launch

import (
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"testing"
)

// TestMain lets this binary play the parts that a shell cannot.
func TestMain(m *testing.M) {
	switch os.Getenv("PLAY") {
	case "faulthandler":
		aborted := make(chan os.Signal, 1)
		signal.Notify(aborted, syscall.SIGABRT)
		fmt.Println("ready")
		<-aborted
		log.Fatalf("Fatal Python error: Aborted\nThread %#x: %s", os.Getpid(), os.Args[1])
	case "master":
		listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("MASTER_ADDR"), os.Getenv("MASTER_PORT")))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("listening on", listener.Addr())
		_, _ = listener.Accept()
	default:
		m.Run()
	}
}

func self() string {
	path, _ := os.Executable()
	return path
}
