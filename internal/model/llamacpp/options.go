// Package llamacpp runs a GGUF model on llama.cpp, whose shared libraries are loaded at start-up through yzma. It
// brings GPUs, and the architectures, types and tokenizers that the cpu engine lacks.
//
// Go cannot recover from a native abort, so nothing from a request reaches the library unchecked: spans are checked
// against the engine's limits and sequences, and text is cleaned and cut into short parts. A library whose structures
// differ from the binding's is refused before any is passed to it. Without the build tag llamacpp the package only
// says how to get it, because the binding makes a binary dynamic.
package llamacpp

import "completer/internal/model"

// Options configures an engine.
type Options struct {
	// Lib is the folder of the shared libraries. A process loads them once.
	Lib string
	// GPULayers is how many layers go to a GPU, if there is one. A negative number means all.
	GPULayers int
	Limits    model.Limits
}
