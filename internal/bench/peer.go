// Package bench measures speed and memory through the interfaces that users call, as ratios to llama.cpp in the same
// run where it does the same job. A benchmark starts its own servers on loopback, and needs the machine to itself.
package bench

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

// Peer is a build of llama.cpp.
type Peer struct {
	// Dir holds the programs, itself or in its bin folder.
	Dir string
}

// Command prepares one of the peer's programs.
func (p Peer) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	dir, _ := filepath.Abs(p.Dir) // A relative name without a folder would be looked up on PATH.
	if _, err := exec.LookPath(filepath.Join(dir, "bin", name)); err == nil {
		dir = filepath.Join(dir, "bin")
	}
	return exec.CommandContext(ctx, filepath.Join(dir, name), args...)
}

// Quantize writes a model as Q8_0 into dir, with the peer's own tool, and returns the new file.
func (p Peer) Quantize(ctx context.Context, model, dir string) (string, error) {
	quantized := filepath.Join(dir, "q8_0-"+filepath.Base(model))
	if output, err := p.Command(ctx, "llama-quantize", "--allow-requantize", model, quantized, "Q8_0").CombinedOutput(); err != nil {
		return "", fmt.Errorf("running the peer's llama-quantize: %w\n%s", err, output[max(0, len(output)-1000):])
	}
	return quantized, nil
}
