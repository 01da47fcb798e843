package main

import (
	"context"
	"os"

	"completer/internal/model"
	"completer/internal/model/load"
)

// modelFlags chooses a model and an engine. Every command that runs a model embeds it.
type modelFlags struct {
	Model     string `help:"A hub id, owner/repo:file.gguf, a checkpoint's folder or a GGUF file (default: Salesforce/codegen-350M-mono)." placeholder:"NAME"`
	Engine    string `help:"What runs the model: ${enum}." enum:"cpu,llamacpp" default:"cpu"`
	Threads   int    `help:"Cores to use (default: all)." placeholder:"N"`
	LlamaLib  string `help:"The folder of llama.cpp's shared libraries, for --engine llamacpp." placeholder:"DIR"`
	GPULayers int    `help:"Layers that --engine llamacpp puts on a GPU, if it finds one; -1 is all." name:"gpu-layers" default:"-1"`
}

// load sets the threads in limits.
func (f modelFlags) load(ctx context.Context, limits model.Limits) (*model.Model, error) {
	limits.Threads = f.Threads
	return load.Model(ctx, load.Options{
		Name: f.Model, Engine: f.Engine, LlamaLib: f.LlamaLib, GPULayers: f.GPULayers, Limits: limits, Progress: os.Stderr,
	})
}
