package convert

import (
	"errors"
	"fmt"

	"github.com/nlpodyssey/gopickle/pytorch"
	"github.com/nlpodyssey/gopickle/types"

	"completer/internal/model/gguf"
)

// readPyTorch reads a pickled state dictionary. gopickle builds data from a pickle, and runs none of its code.
func readPyTorch(path string) (tensors map[string]Tensor, err error) {
	defer func() {
		if problem := recover(); problem != nil { // gopickle panics on some bad input
			tensors, err = nil, fmt.Errorf("%v: %w", problem, errDamaged)
		}
	}()
	loaded, err := pytorch.Load(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", err, errDamaged)
	}
	tensors = map[string]Tensor{}
	for key, value := range entries(loaded) {
		name, isName := key.(string)
		t, isTensor := value.(*pytorch.Tensor)
		if !isName || !isTensor {
			return nil, errors.New("it holds more than a model's weights; save the model with save_pretrained")
		}
		if tensors[name], err = strided(t); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
	}
	return tensors, nil
}

func entries(dictionary any) map[any]any {
	all := map[any]any{}
	switch dictionary := dictionary.(type) {
	case *types.OrderedDict:
		for key, entry := range dictionary.Map {
			all[key] = entry.Value
		}
	case *types.Dict:
		for _, entry := range *dictionary {
			all[entry.Key] = entry.Value
		}
	}
	return all
}

// strided wraps a vector or a matrix, which may be any view of its storage.
func strided(t *pytorch.Tensor) (Tensor, error) {
	values, stored := floats(t.Source)
	if values == nil || len(t.Size) < 1 || len(t.Size) > 2 {
		return Tensor{Shape: t.Size}, nil
	}
	if !fits(t, len(values)) {
		return Tensor{}, errDamaged
	}
	step := t.Stride[len(t.Stride)-1]
	return Tensor{t.Size, stored, func(dst []float32, row int) {
		start := t.StorageOffset + row*t.Stride[0]
		for i := range dst {
			dst[i] = values[start+i*step]
		}
	}}, nil
}

// fits reports whether every element of t lies in a storage of the given length.
func fits(t *pytorch.Tensor, length int) bool {
	room := length - 1 - t.StorageOffset
	if len(t.Stride) != len(t.Size) || t.StorageOffset < 0 || room < 0 {
		return false
	}
	for i, n := range t.Size {
		if n < 1 || t.Stride[i] < 1 || n-1 > room/t.Stride[i] {
			return false
		}
		room -= (n - 1) * t.Stride[i]
	}
	return true
}

func floats(storage pytorch.StorageInterface) ([]float32, gguf.Type) {
	switch storage := storage.(type) {
	case *pytorch.FloatStorage:
		return storage.Data, gguf.F32
	case *pytorch.HalfStorage:
		return storage.Data, gguf.F16
	case *pytorch.BFloat16Storage:
		return storage.Data, gguf.BF16
	}
	return nil, 0
}
