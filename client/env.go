package client

import (
	"crypto/tls"
	"fmt"

	"github.com/nsd/nsd/internal/certpool"
	"github.com/nsd/nsd/internal/settings"
)

// ConfigFromEnv returns the settings in NSD_ADDR or NSD_STATE_DIR, NSD_TOKEN_FILE,
// NSD_NAMESPACE and NSD_TLS_CA, which nsd run and nsd work export to their children.
// The rest comes from the configuration that NSD_CONFIG names, or that is in
// ~/.config/nsd, as it does for the nsd command.
func ConfigFromEnv() (Config, error) {
	s, err := settings.Resolve(settings.Settings{}, "")
	if err != nil {
		return Config{}, err
	}
	cfg := Config{Addrs: s.Addr, StateDir: s.StateDir, TokenFile: s.TokenFile, Namespace: s.Namespace}
	if s.TLSCA != "" {
		roots, err := certpool.Read(s.TLSCA)
		if err != nil {
			return Config{}, fmt.Errorf("NSD_TLS_CA or tls_ca: %w", err)
		}
		cfg.TLS = &tls.Config{RootCAs: roots}
	}
	return cfg, nil
}
