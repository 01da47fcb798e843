package convert

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/pytorch"
	"github.com/nlpodyssey/gopickle/types"

	"completer/internal/model/gguf"
)

// parsePyTorch reads a state dictionary that torch.save wrote: a pickle whose tensors are views of storages, which lie
// beside it. The tensors point into data. gopickle runs none of a pickle's code. Its own loader is not used, because
// that copies every weight as float32, and gets half-precision numbers below 2^-14 wrong.
func parsePyTorch(data []byte) (tensors map[string]Tensor, err error) {
	defer func() {
		if problem := recover(); problem != nil { // A damaged file gives values of the wrong type, or out of range.
			tensors, err = nil, fmt.Errorf("%v: %w", problem, errDamaged)
		}
	}()
	read := storages.readLegacy
	if bytes.HasPrefix(data, []byte("PK")) {
		read = storages.readArchive
	}
	loaded, err := read(storages{}, slices.Clip(data))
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

// A storageClass is a type of element.
type storageClass struct {
	width   int
	isFloat bool
	stored  gguf.Type
}

var storageClasses = map[string]storageClass{
	"FloatStorage": {4, true, gguf.F32}, "HalfStorage": {2, true, gguf.F16}, "BFloat16Storage": {2, true, gguf.BF16},
	"BoolStorage": {width: 1}, "ByteStorage": {width: 1}, "CharStorage": {width: 1}, "ShortStorage": {width: 2},
	"IntStorage": {width: 4}, "LongStorage": {width: 8}, "DoubleStorage": {width: 8},
}

// A storage is an array of count elements. Its data is found once the pickle has been read.
type storage struct {
	pytorch.StorageInterface // Never called: it lets a pytorch.Tensor hold a storage.
	storageClass
	count int
	data  []byte
}

// storages holds those that a pickle names, by key.
type storages map[string]*storage

func (all storages) unpickle(from *bytes.Reader) (any, error) {
	u := pickle.NewUnpickler(from)
	u.FindClass = func(module, name string) (any, error) {
		if class, ok := storageClasses[name]; ok && module == "torch" {
			return class, nil
		}
		if module == "torch._utils" && name == "_rebuild_tensor_v2" {
			return &pytorch.RebuildTensorV2{}, nil
		}
		return nil, fmt.Errorf("it holds a %s.%s", module, name)
	}
	u.PersistentLoad = func(id any) (any, error) {
		fields := *id.(*types.Tuple) // "storage", class, key, device, count
		key := fields[2].(string)
		if all[key] == nil {
			all[key] = &storage{storageClass: fields[1].(storageClass), count: fields[4].(int)}
		}
		return all[key], nil
	}
	return u.Load()
}

// readArchive reads the format of PyTorch 1.6 and later: an uncompressed zip of data.pkl and a record for each storage.
func (all storages) readArchive(data []byte) (any, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	records := map[string][]byte{}
	for _, file := range archive.File {
		offset, err := file.DataOffset()
		if err != nil || file.Method != zip.Store {
			return nil, fmt.Errorf("the record %q is compressed or missing", file.Name)
		}
		records[path.Base(file.Name)] = data[offset:][:file.UncompressedSize64]
	}
	loaded, err := all.unpickle(bytes.NewReader(records["data.pkl"]))
	for key, s := range all {
		s.data = records[key]
	}
	return loaded, err
}

// readLegacy reads the format before that: three pickles of versions, the dictionary, a list of keys, and then for each
// key a count and the elements.
func (all storages) readLegacy(data []byte) (any, error) {
	const countBytes = 8
	var pickles [5]any
	from := bytes.NewReader(data)
	for i := range pickles {
		var err error
		if pickles[i], err = all.unpickle(from); err != nil {
			return nil, err
		}
	}
	rest := data[len(data)-from.Len():]
	for _, key := range *pickles[4].(*types.List) {
		s := all[key.(string)]
		s.data, rest = rest[countBytes:][:s.count*s.width], rest[countBytes:][s.count*s.width:]
	}
	return pickles[3], nil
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

// strided wraps a vector or a matrix, which may be any view of its storage. CodeGen's exporter writes transposed ones.
func strided(t *pytorch.Tensor) (Tensor, error) {
	s := t.Source.(*storage)
	if !s.isFloat || len(t.Size) < 1 || len(t.Size) > 2 {
		return Tensor{Shape: t.Size}, nil
	}
	if !fits(t, len(s.data)/s.width) {
		return Tensor{}, errDamaged
	}
	length, step := t.Size[len(t.Size)-1], t.Stride[len(t.Stride)-1]*s.width
	return Tensor{t.Size, s.stored, func(dst []float32, row int) {
		from := s.data[(t.StorageOffset+row*t.Stride[0])*s.width:]
		packed := make([]byte, 0, length*s.width)
		for i := range length {
			packed = append(packed, from[i*step:][:s.width]...)
		}
		gguf.Tensor{Shape: []int{length}, Type: s.stored, Data: packed}.Row(dst, 0)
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
