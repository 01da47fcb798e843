//go:build llamacpp

package llamacpp

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/hybridgroup/yzma/pkg/llama"
	"github.com/hybridgroup/yzma/pkg/loader"
	"github.com/hybridgroup/yzma/pkg/utils"
	"github.com/jupiterrider/ffi"
)

// matchingBuilds is what the version of yzma in go.mod was written for.
const matchingBuilds = "use a build of llama.cpp from b9180 to b9459"

// library is the state of the process: llama.cpp has one set of backends and one log.
var library struct {
	sync.Mutex
	dir string
}

// Load loads the shared libraries in dir, unless they are loaded already.
func Load(dir string) error {
	if dir == "" {
		return errors.New("the llamacpp engine needs --llama-lib, the folder of llama.cpp's shared libraries")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	library.Lock()
	defer library.Unlock()
	if library.dir == dir {
		return nil
	}
	if library.dir != "" {
		return fmt.Errorf("llama.cpp is already loaded from %s", library.dir)
	}
	if err := start(dir); err != nil {
		return fmt.Errorf("llama.cpp in %s: %w", dir, err)
	}
	library.dir = dir
	return nil
}

func start(dir string) error {
	file := loader.GetLibraryFilename(dir, "llama")
	if _, err := os.Stat(file); err != nil {
		return fmt.Errorf("there is no %s; pass the folder that holds it as --llama-lib", filepath.Base(file))
	}
	lib, err := ffi.Load(file)
	if err != nil {
		return fmt.Errorf("%w; it must be built for this system, with the libraries that it needs installed", err)
	}
	if err := checkLayouts(lib); err != nil {
		return fmt.Errorf("%w; %s", err, matchingBuilds)
	}
	if err := llama.Load(dir); err != nil {
		return fmt.Errorf("%w; %s", err, matchingBuilds)
	}
	llama.LogSet(purego.NewCallback(complaints.record))
	llama.Init()
	if llama.GGMLBackendDeviceByType(llama.GGMLBackendDeviceTypeCPU) == 0 {
		return errors.New("its CPU backend did not load; keep all the libraries of the build in that folder")
	}
	return nil
}

// checkLayouts finds out whether the library lays out its parameters as the binding does. The library does not state
// its build, but its defaults show where its fields are and how many.
func checkLayouts(lib ffi.Lib) error {
	c, err := defaults[llama.ContextParams](lib, "llama_context_default_params")
	if err != nil {
		return err
	}
	m, err := defaults[llama.ModelParams](lib, "llama_model_default_params")
	if err != nil {
		return err
	}
	if c.NSeqMax != 1 || c.NRsSeq != 0 || c.NThreads != c.NThreadsBatch || c.CtxType != llama.ContextTypeDefault ||
		c.RopeScalingType != -1 || c.FlashAttentionType != llama.FlashAttentionTypeAuto || c.DefragThold != -1 ||
		c.TypeK != llama.GGMLTypeF16 || c.TypeV != llama.GGMLTypeF16 || c.Offload_kqv != 1 || c.SwaFull != 1 ||
		m.SplitMode != llama.SplitModeLayer || m.KvOverrides != 0 || m.UseMmap != 1 || m.UseExtraBufts != 1 {
		return errors.New("its parameters are laid out differently")
	}
	return nil
}

// defaults calls a function that returns a T, into a buffer with room for a much larger structure.
func defaults[T any](lib ffi.Lib, name string) (value T, err error) {
	const words, untouched = 256, 0xa5
	roomy := ffi.NewType(slices.Repeat([]*ffi.Type{&ffi.TypeUint64}, words)...)
	function, err := lib.Prep(name, &roomy)
	if err != nil {
		return value, err
	}
	buffer, size := bytes.Repeat([]byte{untouched}, 8*words), int(unsafe.Sizeof(value))
	function.Call(unsafe.Pointer(&buffer[0]))
	if bytes.Count(buffer[size:], []byte{untouched}) != len(buffer)-size || buffer[size-1] == untouched {
		return value, fmt.Errorf("%s returns a structure of another size", name)
	}
	return *(*T)(unsafe.Pointer(&buffer[0])), nil
}

// complaints holds llama.cpp's first errors since the last look, which is where it says why a call failed. The rest of
// its log is dropped.
var complaints errorLog

type errorLog struct {
	mu    sync.Mutex
	lines []string
}

func (l *errorLog) record(level int32, text *byte, _ uintptr) uintptr {
	const maxLines = 3
	l.mu.Lock()
	defer l.mu.Unlock()
	if llama.LogLevel(level) == llama.LogLevelError && len(l.lines) < maxLines {
		l.lines = append(l.lines, strings.TrimSpace(utils.BytePtrToString(text)))
	}
	return 0
}

func (l *errorLog) explain(action string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := fmt.Errorf("llama.cpp cannot %s: %s", action, strings.Join(l.lines, "; "))
	l.lines = nil
	return err
}
