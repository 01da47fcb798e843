package gguf

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var sampleMetadata = Metadata{
	"name": "tiny", "flag": true, "u8": uint8(1), "i16": int16(-2), "u32": uint32(3), "huge": uint64(math.MaxUint64),
	"f32": float32(0.5), "f64": 0.25, "tokens": []string{"a", "", "ü"}, "types": []int32{1, -3}, "none": []float32{},
}

func sampleValues() []float32 {
	values := make([]float32, 3*64)
	for i := range values[:2*64] { // the last row is zero
		values[i] = float32(math.Sin(float64(i)))
	}
	return values
}

func sample(tb testing.TB) []byte {
	var tensors []Source
	for _, t := range []Type{Q8_0, F16, BF16, F32} {
		tensors = append(tensors, Source{t.String(), []int{64, 3}, t, func() []byte { return t.Append(nil, sampleValues()) }})
	}
	var out bytes.Buffer
	if err := Write(&out, sampleMetadata, tensors); err != nil {
		tb.Fatal(err)
	}
	return out.Bytes()
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.gguf")
	if err := os.WriteFile(path, sample(t), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	for typ, tolerance := range map[Type]float64{F32: 0, F16: 1.0 / 4096, BF16: 1.0 / 512, Q8_0: 1.0 / 220} {
		tensor, _ := file.Tensor(typ.String())
		got := make([]float32, 3*64)
		for row := range tensor.Rows() {
			tensor.Row(got[row*64:], row)
		}
		for i, want := range sampleValues() {
			if !(math.Abs(float64(got[i]-want)) <= tolerance) {
				t.Fatalf("%v: value %d is %v, want %v", typ, i, got[i], want)
			}
		}
	}
	for range 2 {
		if err := file.Close(); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(sampleMetadata, file.Metadata); diff != "" {
		t.Error(diff)
	}
}

func TestIntTakesAnyIntegerThatFits(t *testing.T) {
	for key, want := range map[string]int{"u8": 1, "i16": -2, "u32": 3, "huge": 0, "f32": 0, "absent": 0} {
		if got, ok := sampleMetadata.Int(key); got != want || ok != (want != 0) {
			t.Errorf("Int(%q) = %d, %v", key, got, ok)
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data := sample(t)
	for n := range data {
		if _, err := Parse(data[:n]); err == nil {
			t.Fatalf("accepted the first %d of %d bytes", n, len(data))
		}
	}
}

func TestCorruptFieldsAreNamed(t *testing.T) {
	dimensions := bytes.Index(sample(t), []byte("Q8_0")) + 4
	for _, c := range []struct {
		at    int
		value any
		want  string
	}{
		{0, []byte("PK"), "not a GGUF"},
		{4, uint32(3 << 24), "little-endian"},
		{8, uint64(1 << 60), "truncated"},
		{dimensions, uint32(5), "5 dimensions"},
		{dimensions + 4, uint64(33), "blocks of Q8_0"},
		{dimensions + 12, uint64(1 << 62), "too large"},
		{dimensions + 12, uint64(1 << 20), "past the end"},
		{dimensions + 20, uint32(999), "type 999"},
		{dimensions + 24, uint64(1), "misaligned"},
		{dimensions + 24, uint64(1 << 63), "past the end"},
	} {
		data := sample(t)
		if _, err := binary.Encode(data[c.at:], binary.LittleEndian, c.value); err != nil {
			t.Fatal(err)
		}
		if _, err := Parse(data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v at %d: got %v, want %q", c.value, c.at, err, c.want)
		}
	}
}

func TestWriteRefusesWhatCannotBeRead(t *testing.T) {
	if Write(io.Discard, Metadata{"n": 1}, nil) == nil {
		t.Error("wrote an int, which has no size")
	}
	if Write(io.Discard, nil, []Source{{"t", []int{2}, F32, func() []byte { return make([]byte, 4) }}}) == nil {
		t.Error("wrote a short tensor")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(_ *testing.T, data []byte) {
		file, err := Parse(data)
		if err != nil {
			return
		}
		for _, tensor := range file.Tensors {
			if tensor.Type.Decodable() {
				tensor.Row(make([]float32, tensor.Shape[0]), tensor.Rows()-1)
			}
		}
	})
}
