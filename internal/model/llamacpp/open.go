//go:build llamacpp

package llamacpp

import (
	"cmp"
	"errors"
	"runtime"

	"github.com/hybridgroup/yzma/pkg/llama"

	"completer/internal/model"
	"completer/internal/model/gguf"
	"completer/internal/model/tokenizer"
)

const (
	// A batch cannot be interrupted, so on a CPU it is kept short. gpuBatch is llama.cpp's own default.
	cpuBatch, gpuBatch = 128, 512
	maxSequences       = 64
	// cacheStep is the multiple of positions to which llama.cpp rounds a sequence's cache.
	cacheStep = 256
)

// Open loads the model at path, whose metadata the caller has read. The model has no name.
func Open(path string, metadata gguf.Metadata, o Options) (*model.Model, error) {
	if err := cmp.Or(Load(o.Lib), checkMetadata(metadata)); err != nil {
		return nil, err
	}
	var t model.Tokenizer
	t, err := tokenizer.New(metadata)
	if errors.Is(err, tokenizer.ErrUnsupported) {
		t, err = openTokenizer(path)
	}
	if err != nil {
		return nil, err
	}
	e := &engine{}
	if err := e.open(path, metadata, o); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return &model.Model{Engine: e, Tokenizer: t}, nil
}

func (e *engine) open(path string, metadata gguf.Metadata, o Options) (err error) {
	params := llama.ModelDefaultParams()
	params.NGpuLayers = int32(o.GPULayers)
	if e.weights, err = llama.ModelLoadFromFile(path, params); err != nil {
		return complaints.explain("load it")
	}
	if llama.ModelIsRecurrent(e.weights) || llama.ModelIsHybrid(e.weights) {
		return errors.New("it has recurrent layers, whose state cannot go back to an earlier position; choose a transformer")
	}
	if llama.ModelHasEncoder(e.weights) || llama.ModelIsDiffusion(e.weights) {
		return errNotCausal
	}
	e.info = e.size(metadata, o)
	return e.start(cmp.Or(o.Limits.Threads, runtime.GOMAXPROCS(0)))
}

var errNotCausal = errors.New("it does not predict the next token; choose a causal language model")

func (e *engine) size(metadata gguf.Metadata, o Options) model.Info {
	info := model.Info{Engine: "llamacpp", Batch: cpuBatch, Context: int(llama.ModelNCtxTrain(e.weights))}
	info.Architecture, _ = metadata.String("general.architecture")
	info.Outputs = int(llama.VocabNTokens(llama.ModelGetVocab(e.weights)))
	info.Context = min(info.Context, cmp.Or(o.Limits.Context, info.Context))
	if o.GPULayers != 0 && llama.SupportsGpuOffload() {
		info.Batch = gpuBatch
	}
	headSize, _ := metadata.Int(info.Architecture + ".attention.key_length")
	headSize = cmp.Or(headSize, int(llama.ModelNEmbd(e.weights)/max(llama.ModelNHead(e.weights), 1)))
	const keyAndValueBytes = 2 + 2
	bytes := keyAndValueBytes * headSize * int(llama.ModelNHeadKV(e.weights)*llama.ModelNLayer(e.weights)) * rounded(info.Context)
	info.Sequences = min(max(int(o.Limits.CacheBytes)/max(bytes, 1), 1), maxSequences)
	return info
}

func rounded(positions int) int { return (positions + cacheStep - 1) / cacheStep * cacheStep }

// start gives each sequence a cache of its own. In a unified one, every token would attend over all the sequences.
func (e *engine) start(threads int) (err error) {
	params := llama.ContextDefaultParams()
	params.NCtx, params.NSeqMax = uint32(e.info.Sequences*rounded(e.info.Context)), uint32(e.info.Sequences)
	params.NBatch, params.NUbatch = uint32(e.info.Batch), uint32(e.info.Batch)
	params.NThreads, params.NThreadsBatch = int32(threads), int32(threads)
	params.KVUnified, params.SwaFull = 0, 1
	if e.context, err = llama.InitFromModel(e.weights, params); err != nil {
		return complaints.explain("allocate its caches")
	}
	if e.memory, _ = llama.GetMemory(e.context); e.memory == 0 {
		return errNotCausal
	}
	e.info.Batch = min(e.info.Batch, int(llama.NBatch(e.context)))
	e.lengths = make([]int, e.info.Sequences)
	e.batch = llama.BatchInit(int32(e.info.Batch), 0, 1)
	return nil
}
