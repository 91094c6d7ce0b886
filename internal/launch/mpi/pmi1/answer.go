package pmi1

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nsd/nsd/internal/launch/mpi"
)

// The limits that ranks are told. They are Hydra's, and count a final NUL.
const (
	maxWorldNameBytes = 256
	maxKeyBytes       = 64
	maxValueBytes     = 1024
)

// maxKeys is how many keys one rank may add. MPICH needs about ten.
const maxKeys = 4096

// answer returns the line to send back, or why the world must end.
func (c *Conn) answer(ctx context.Context, req request) (string, error) {
	r := c.rank
	switch req.cmd {
	case "init":
		if version := req.fields["pmi_version"]; version != "1" {
			return "", fmt.Errorf("asked for PMI version %.8q, and nsd serves only version 1; do not link the program to libpmi2", version)
		}
		r.Init()
		return success("response_to_init", "pmi_version=1", "pmi_subversion=1"), nil
	case "get_maxes":
		return success("maxes", field("kvsname_max", maxWorldNameBytes), field("keylen_max", maxKeyBytes), field("vallen_max", maxValueBytes)), nil
	case "get_appnum":
		return success("appnum", field("appnum", r.App)), nil
	case "get_my_kvsname":
		return success("my_kvsname", field("kvsname", r.World.Name)), nil
	case "get_universe_size":
		return success("universe_size", field("size", -1)), nil // unknown, since a spawn needs no free slot
	case "put":
		return result("put_result", c.put(req.fields["kvsname"], req.fields["key"], req.fields["value"])), nil
	case "get":
		value, err := c.get(req.fields["kvsname"], req.fields["key"])
		return result("get_result", err, field("value", value)), nil
	case "barrier_in":
		r.Barrier(ctx)
		return success("barrier_out"), nil
	case "publish_name":
		return result("publish_result", c.publish(ctx, req.fields["service"], req.fields["port"])), nil
	case "unpublish_name":
		return result("unpublish_result", r.Unpublish(ctx, req.fields["service"])), nil
	case "lookup_name":
		v, err := r.Lookup(ctx, req.fields["service"], false)
		if err == nil && !fits(v.Port) {
			err = errBadPort
		}
		return result("lookup_result", err, field("port", v.Port)), nil
	case "spawn":
		_, err := r.Spawn(ctx, req.spawn)
		return result("spawn_result", err), nil
	case "finalize":
		r.Finalize()
		return success("finalize_ack"), nil
	case "abort":
		code, _ := strconv.Atoi(req.fields["exitcode"]) // it is an abort with any code
		return "", mpi.AbortError{Code: code}
	}
	return "", malformed("the command %.32q is unknown", req.cmd)
}

func field(name string, value any) string { return fmt.Sprint(name, "=", value) }

// success formats an answer. MPICH 4.0 wants rc=0 in every one.
func success(cmd string, fields ...string) string {
	return strings.Join(append([]string{"cmd=" + cmd, "rc=0"}, fields...), " ") + "\n"
}

// result formats an answer that may be a failure, whose reason must be one word.
func result(cmd string, err error, fields ...string) string {
	if err == nil {
		return success(cmd, fields...)
	}
	reason := mpi.Refusal("see the launchers message")
	errors.As(err, &reason)
	return "cmd=" + cmd + " rc=1 msg=" + strings.ReplaceAll(string(reason), " ", "_") + "\n"
}

const errBadPort mpi.Refusal = "port empty or too long"

// fits reports whether an answer can hold a port, which may be another protocol's.
func fits(port string) bool {
	return port != "" && len(port) <= maxValueBytes && !strings.Contains(port, "\n")
}

func (c *Conn) publish(ctx context.Context, name, port string) error {
	if !fits(port) {
		return errBadPort
	}
	return c.rank.Publish(ctx, name, mpi.Published{Port: port})
}

func (c *Conn) put(world, key, value string) error {
	w := c.rank.World
	switch _, known := w.Get(key); {
	case world != w.Name:
		return mpi.Refusal("unknown kvsname")
	case key == "" || len(key) > maxKeyBytes:
		return mpi.Refusal("key empty or too long")
	case len(value) > maxValueBytes:
		return mpi.Refusal("value too long")
	case !known && c.keys == maxKeys:
		return mpi.Refusal("too many keys")
	case !known:
		c.keys++
		if path := segmentIn(value); path != "" {
			c.leftover(path)
		}
	}
	w.Put(strings.Clone(key), []byte(value)) // or the key would keep its whole line
	return nil
}

func (c *Conn) get(world, key string) (string, error) {
	w := c.rank.World
	value, found := w.Get(key)
	if key == mappingKey && !found {
		value = []byte(mapping(w.Sizes))
		found = len(value) > 0
	}
	if !found || world != w.Name {
		return "", mpi.Refusal("key not found")
	}
	return string(value), nil
}
