//go:build llamacpp

package llamacpp

import (
	"testing"
	"time"

	"github.com/hybridgroup/yzma/pkg/llama"
)

var (
	OpenTokenizer = openTokenizer
	Start         = start
)

// TimeNative adds up the time spent in llama.cpp's own decoding, until the test ends.
func TimeNative(tb testing.TB) *time.Duration {
	total := new(time.Duration)
	nativeDecode = func(context llama.Context, batch llama.Batch) (int32, error) {
		defer func(start time.Time) { *total += time.Since(start) }(time.Now())
		return llama.Decode(context, batch)
	}
	tb.Cleanup(func() { nativeDecode = llama.Decode })
	return total
}
