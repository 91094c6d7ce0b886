package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/internal/settings"
)

// BeforeResolve is called by kong. It lets --config set the flags that neither the
// command line nor a variable has.
func (*serveCmd) BeforeResolve(command *kong.Context) error {
	flags := map[string]*kong.Flag{} // by their fields' names
	for _, flag := range command.Selected().Flags {
		flags[strings.ReplaceAll(flag.Name, "-", "_")] = flag
	}
	dir := command.FlagValue(flags["config"]).(string)
	if delete(flags, "config"); dir == "" {
		return nil
	}
	values, err := readServerConfig(dir, flags)
	if err != nil {
		return err
	}
	if command.FlagValue(flags["join"]) != "" || len(command.FlagValue(flags["peers"]).(peerList)) > 0 { // each stands in for the other
		delete(values, flags["join"])
		delete(values, flags["peers"])
	}
	command.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
			return nil, nil
		}
		return values[flag], nil
	}))
	return nil
}

// readServerConfig returns each value as it would be on the command line.
func readServerConfig(dir string, flags map[string]*kong.Flag) (map[*kong.Flag]any, error) {
	fields, err := settings.ReadFields(dir)
	if err != nil {
		return nil, err
	}
	values, path := map[*kong.Flag]any{}, filepath.Join(dir, settings.FileName)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		flag := flags[name]
		if flag == nil {
			return nil, fmt.Errorf("%s: a server has no setting %q; it has %s", path, name, strings.Join(slices.Sorted(maps.Keys(flags)), ", "))
		}
		if values[flag], err = flagText(flag, fields[name], dir); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", path, name, err)
		}
	}
	return values, nil
}

func flagText(flag *kong.Flag, value jsontext.Value, dir string) (text string, _ error) {
	switch value.Kind() {
	case '{', '[', 'n':
		return "", fmt.Errorf("give a string, as for --%s", flag.Name)
	case '"':
		_ = json.Unmarshal(value, &text) // the whole file was valid
	default:
		text = string(value)
	}
	if isPath := flag.PlaceHolder == "FILE" || flag.PlaceHolder == "DIR"; isPath && text != "" && !filepath.IsAbs(text) {
		text = filepath.Join(dir, text)
	}
	// A trial, so that the message can name the file.
	scan := &kong.DecodeContext{Value: flag.Value, Scan: kong.Scan().PushTyped(text, kong.FlagValueToken)}
	return text, flag.Mapper.Decode(scan, reflect.New(flag.Target.Type()).Elem())
}
