package main

import (
	"context"
	"strconv"

	"github.com/alecthomas/kong"

	"completer/internal/completion"
	"completer/internal/editor"
	"completer/internal/model"
	"completer/internal/server"
	"completer/internal/strategy/preset"
)

// serviceFlags describes the completion service, for the commands that start a server.
type serviceFlags struct {
	modelFlags   `group:"Model"`
	PromptTokens int    `group:"Model" default:"${prompt_tokens}" help:"Most tokens in a prompt. A longer prefix is trimmed."`
	CacheBytes   int64  `group:"Model" default:"${cache_bytes}" help:"Memory for KV caches, which sets how many typists stay warm."`
	PresetsFile  string `group:"Model" placeholder:"FILE" help:"Add the presets of this file."`
	MixerFile    string `group:"Model" placeholder:"FILE" help:"Use these weights, made by \"completer tune\", for the learned preset."`
}

// serviceDefaults keeps the flags' defaults equal to those of the packages.
var serviceDefaults = kong.Vars{
	"prompt_tokens":       strconv.Itoa(completion.DefaultPromptTokens),
	"cache_bytes":         strconv.FormatInt(completion.Limits(0).CacheBytes, 10),
	"http_min_confidence": strconv.FormatFloat(editor.DefaultMinConfidence, 'f', -1, 64),
	"max_queue":           strconv.Itoa(completion.DefaultMaxQueue),
	"max_message_bytes":   strconv.Itoa(server.DefaultMessageBytes),
}

// serverConfig returns a server that opens no port.
func (f *serviceFlags) serverConfig() server.Config {
	limits := completion.Limits(f.PromptTokens)
	limits.CacheBytes = f.CacheBytes
	return server.Config{
		LoadModel:    func(ctx context.Context) (*model.Model, error) { return f.load(ctx, limits) },
		Presets:      preset.Options{PresetsFile: f.PresetsFile, MixerFile: f.MixerFile},
		PromptTokens: f.PromptTokens,
		Version:      version(),
	}
}
