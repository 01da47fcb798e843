// Package kernel holds the vector code that the engine, the mixer and the lens share: arithmetic on float32 slices,
// an optimiser, the steps of a transformer layer, and products of 8-bit matrices.
//
// Every inner loop has a portable version (portable.go), which is the reference in tests, and generated assembly for
// AVX-512 with VNNI, AVX2 and NEON with dot product. The best set that the processor has is chosen at start-up, unless
// COMPLETER_KERNELS names another. Sets differ in the last bits of floats, and AVX2 also quantizes in its own way
// (runs.go). Within a set, a row's result depends on that row alone, whatever else is in the batch.
//
// Only constructors and Adam's first step allocate. Everything runs on the caller's goroutine, and is safe on data that is not shared.
package kernel

//go:generate go run -C gen .

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"
)

type set uint8

const (
	setPortable set = iota
	setAVX2
	setAVX512
	setNEON
)

var setNames = [...]string{setPortable: "portable", setAVX2: "avx2", setAVX512: "avx512", setNEON: "neon"}

// layouts says how each set's product wants its operands. The generator has the same numbers.
var layouts = [...]struct {
	// The product takes tileRows rows of inputs at once, and stripRows rows of weights.
	tileRows, stripRows int
	// runs says that a Batch holds runs, and not plain bytes.
	runs bool
	// sign flips four weights to what is stored. The x86 products want them unsigned, which is plus 128.
	sign uint32
}{
	setPortable: {8, 32, false, 0},
	setAVX2:     {3, 16, true, 0x80808080},
	setAVX512:   {8, 32, false, 0x80808080},
	setNEON:     {6, 16, false, 0},
}

var active, errChoice = choose(os.Getenv("COMPLETER_KERNELS"))

// Active names the kernels in use. It fails if COMPLETER_KERNELS asked for a set that this processor cannot run.
func Active() (string, error) { return setNames[active], errChoice }

// supported lists the sets that this processor runs, best first.
func supported() []set {
	var sets []set
	x86 := &cpu.X86
	if runtime.GOARCH == "amd64" && x86.HasAVX2 && x86.HasFMA {
		if x86.HasAVX512F && x86.HasAVX512DQ && x86.HasAVX512VNNI {
			sets = append(sets, setAVX512)
		}
		sets = append(sets, setAVX2)
	}
	if cpu.ARM64.HasASIMDDP {
		sets = append(sets, setNEON)
	}
	return append(sets, setPortable)
}

func choose(name string) (set, error) {
	sets := supported()
	var names []string
	for _, s := range sets {
		names = append(names, setNames[s])
	}
	i := slices.Index(names, name)
	if i < 0 && name != "" {
		return sets[0], fmt.Errorf("COMPLETER_KERNELS is %q, but this processor runs only %s; name one of those or unset it",
			name, strings.Join(names, ", "))
	}
	return sets[max(i, 0)], nil
}

// Lanes divides the length of every slice that reaches the assembly.
const Lanes = 16

// whole returns the part of n that the assembly can take.
func whole(n int) int { return n &^ (Lanes - 1) }

// RoundUp returns the first multiple of unit that is at least n.
func RoundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
