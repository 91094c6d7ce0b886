package mpi

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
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
func (r *Rank) answer(ctx context.Context, req request) (string, error) {
	s := r.server
	switch req.cmd {
	case "init":
		return r.init(req.fields["pmi_version"])
	case "get_maxes":
		return success("maxes", field("kvsname_max", maxWorldNameBytes), field("keylen_max", maxKeyBytes), field("vallen_max", maxValueBytes)), nil
	case "get_appnum":
		return success("appnum", field("appnum", r.app)), nil
	case "get_my_kvsname":
		return success("my_kvsname", field("kvsname", s.World.Name)), nil
	case "get_universe_size":
		return success("universe_size", field("size", -1)), nil // unknown, since a spawn needs no free slot
	case "put":
		return r.put(req.fields["kvsname"], req.fields["key"], req.fields["value"]), nil
	case "get":
		return s.get(req.fields["kvsname"], req.fields["key"]), nil
	case "barrier_in":
		s.barrier(ctx)
		return success("barrier_out"), nil
	case "publish_name":
		return s.result(ctx, "publish_result", s.Names.publish(ctx, req.fields["service"], req.fields["port"])), nil
	case "unpublish_name":
		return s.result(ctx, "unpublish_result", s.Names.unpublish(ctx, req.fields["service"])), nil
	case "lookup_name":
		port, err := s.Names.lookup(ctx, req.fields["service"])
		return s.result(ctx, "lookup_result", err, field("port", port)), nil
	case "spawn":
		return s.result(ctx, "spawn_result", s.Spawn(ctx, r.number, req.spawn)), nil
	case "finalize":
		r.initialized = false
		return success("finalize_ack"), nil
	case "abort":
		code, _ := strconv.Atoi(req.fields["exitcode"]) // it is an abort with any code
		return "", AbortError{code}
	}
	return "", malformed("the command %.32q is unknown", req.cmd)
}

func field(name string, value any) string { return fmt.Sprint(name, "=", value) }

// A reason is a refusal that programs expect, and handle by themselves.
type reason string

func (r reason) Error() string { return string(r) }

func (s *Server) result(ctx context.Context, cmd string, err error, fields ...string) string {
	if err == nil {
		return success(cmd, fields...)
	}
	if r, ok := errors.AsType[reason](err); ok {
		return refusal(cmd, string(r))
	}
	if ctx.Err() == nil {
		s.Warn(err)
	}
	return refusal(cmd, "see_the_launchers_message")
}

func (r *Rank) init(version string) (string, error) {
	if version != "1" {
		return "", fmt.Errorf("asked for PMI version %.8q, and nsd serves only version 1; do not link the program to libpmi2", version)
	}
	r.initialized = true
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.server.spoke = true
	return success("response_to_init", "pmi_version=1", "pmi_subversion=1"), nil
}

func (r *Rank) put(world, key, value string) string {
	s := r.server
	s.mu.Lock()
	defer s.mu.Unlock()
	_, known := s.values[key]
	switch {
	case world != s.World.Name:
		return refusal("put_result", "unknown_kvsname")
	case key == "" || len(key) > maxKeyBytes:
		return refusal("put_result", "key_empty_or_too_long")
	case len(value) > maxValueBytes:
		return refusal("put_result", "value_too_long")
	case !known && r.keys == maxKeys:
		return refusal("put_result", "too_many_keys")
	case !known:
		r.keys++
		if path := segmentIn(value); path != "" {
			s.Leftover(path)
		}
	}
	key, value = strings.Clone(key), strings.Clone(value) // or each would keep its whole line
	s.values[key], s.unsent[key] = value, value
	return success("put_result")
}

func (s *Server) get(world, key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.values[key]
	if !ok || world != s.World.Name {
		return refusal("get_result", "key_not_found")
	}
	return success("get_result", "value="+value)
}
