package convert

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/edsrzf/mmap-go"

	"completer/internal/model/gguf"
)

var errDamaged = errors.New("the file is truncated or corrupt; download it again")

// weights is the tensors of a checkpoint, from all its shards.
type weights struct {
	// tensors is by name, less the prefix that depends on which class saved the model.
	tensors  map[string]Tensor
	mappings []mmap.MMap
}

func openWeights(dir string) (*weights, error) {
	names, err := fs.Glob(os.DirFS(dir), "*")
	if err != nil {
		return nil, err
	}
	if names, err = WeightFiles(names); err != nil {
		return nil, err
	}
	w := &weights{tensors: map[string]Tensor{}}
	for _, name := range names {
		if err := w.add(filepath.Join(dir, name)); err != nil {
			w.close()
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return w, nil
}

func (w *weights) add(path string) error {
	data, err := gguf.Map(path)
	if err != nil {
		return err
	}
	w.mappings = append(w.mappings, data)
	parse := ParseSafetensors
	if filepath.Ext(path) == ".bin" {
		parse = parsePyTorch
	}
	tensors, err := parse(data)
	for name, t := range tensors {
		name = strings.TrimPrefix(strings.TrimPrefix(name, "transformer."), "model.")
		if _, seen := w.tensors[name]; seen {
			return fmt.Errorf("%s is also in another shard; keep only one set of shards in the folder", name)
		}
		w.tensors[name] = t
	}
	return err
}

func (w *weights) close() {
	for _, mapping := range w.mappings {
		_ = mapping.Unmap() // it is read-only, so nothing can be lost
	}
}

type safetensor struct {
	Type    string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Offsets [2]int `json:"data_offsets"`
}

var safetensorTypes = map[string]gguf.Type{"F32": gguf.F32, "F16": gguf.F16, "BF16": gguf.BF16}

// ParseSafetensors reads a safetensors file: the length of a JSON header, the header, and the data that it indexes.
// The tensors point into data.
func ParseSafetensors(data []byte) (map[string]Tensor, error) {
	const lengthBytes = 8
	if len(data) < lengthBytes || binary.LittleEndian.Uint64(data) > uint64(len(data)-lengthBytes) {
		return nil, errDamaged
	}
	end := lengthBytes + binary.LittleEndian.Uint64(data)
	var header map[string]json.RawMessage
	if json.Unmarshal(data[lengthBytes:end], &header) != nil {
		return nil, errDamaged
	}
	delete(header, "__metadata__")
	tensors := map[string]Tensor{}
	for name, entry := range header {
		var err error
		if tensors[name], err = parseSafetensor(entry, data[end:]); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
	}
	return tensors, nil
}

func parseSafetensor(entry, data []byte) (Tensor, error) {
	var s safetensor
	if json.Unmarshal(entry, &s) != nil || s.Offsets[0] < 0 || s.Offsets[0] > s.Offsets[1] || s.Offsets[1] > len(data) {
		return Tensor{}, errDamaged
	}
	stored, isFloat := safetensorTypes[s.Type]
	if !isFloat || len(s.Shape) == 0 {
		return Tensor{Shape: s.Shape}, nil
	}
	t := gguf.Tensor{Shape: slices.Clone(s.Shape), Type: stored, Data: data[s.Offsets[0]:s.Offsets[1]]}
	slices.Reverse(t.Shape)
	if size, err := stored.Size(t.Shape); err != nil || size != len(t.Data) {
		return Tensor{}, errDamaged
	}
	return Tensor{s.Shape, stored, t.Row}, nil
}
