package convert

import (
	"errors"
	"os"
	"slices"
	"testing"
)

func readViews(t *testing.T, format string) []byte {
	data, err := os.ReadFile("../modeltest/testdata/views/" + format + ".bin")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestPyTorchViewsAndTinyHalvesAreExact(t *testing.T) {
	for _, format := range []string{"archive", "legacy"} {
		tensors, err := parsePyTorch(readViews(t, format))
		if err != nil || len(tensors) != 4 || tensors["mask"].Row != nil {
			t.Fatalf("%s: got %v, %v", format, tensors, err)
		}
		for name, want := range map[string][]float32{
			"whole":      {-6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5},
			"transposed": {-6, -2, 2, -5, -1, 3, -4, 0, 4, -3, 1, 5},
			"row":        {-2, -1, 0, 1},
		} {
			got := tensors[name].Values()
			for i := range got {
				got[i] *= 1 << 24
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s, %s: got %v times 2^-24, want %v", format, name, got, want)
			}
		}
	}
}

func TestEveryTruncationOfAPyTorchFileIsRefused(t *testing.T) {
	for _, format := range []string{"archive", "legacy"} {
		data := readViews(t, format)
		for size := range data {
			if _, err := parsePyTorch(data[:size]); !errors.Is(err, errDamaged) {
				t.Fatalf("%s, %d of %d bytes: got %v", format, size, len(data), err)
			}
		}
	}
}
