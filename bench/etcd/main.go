// Command etcd is an unmodified etcd server, which the benchmark builds and runs.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
