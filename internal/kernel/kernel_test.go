package kernel

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// eachSet runs the test on every set that this processor has.
func eachSet(t *testing.T, test func(*testing.T, *rand.Rand)) {
	defer func(s set) { active = s }(active)
	for _, active = range supported() {
		t.Run(setNames[active], func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 1))) })
	}
}

func noise(r *rand.Rand, n int, size float64) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(r.NormFloat64() * size)
	}
	return x
}

// near fails unless each entry is within tolerance, relative to the wanted entry or to floor.
func near(t *testing.T, what string, got, want []float32, tolerance, floor float64) {
	t.Helper()
	for i, w := range want {
		if got[i] != w && !(math.Abs(float64(got[i]-w)) <= tolerance*max(math.Abs(float64(w)), floor)) {
			t.Fatalf("%s: entry %d of %d is %g, want %g", what, i, len(want), got[i], w)
		}
	}
}

func TestKernelsAgreeWithPortable(t *testing.T) {
	type vectors struct{ x, y, z, w []float32 }
	one := func(v ...float32) []float32 { return v }
	cases := map[string]func(v vectors) []float32{
		"maximum":   func(v vectors) []float32 { return one(maximum(v.x)) },
		"magnitude": func(v vectors) []float32 { return one(magnitude(v.x)) },
		"sum":       func(v vectors) []float32 { return one(sum(v.x) / 100) },
		"dot":       func(v vectors) []float32 { return one(dot(v.x, v.y) / 100) },
		"scale":     func(v vectors) []float32 { scale(v.x, 0.3); return nil },
		"axpy":      func(v vectors) []float32 { axpy(v.y, 0.3, v.x); return nil },
		"product":   func(v vectors) []float32 { product(v.x, v.y); return nil },
		"skip":      func(v vectors) []float32 { return one(float32(skipAtMost(v.x, 12))) },
		"exp":       func(v vectors) []float32 { return one(exp(v.y, v.x, maximum(v.x))) },
		"normalize": func(v vectors) []float32 { normalize(v.w, v.x, v.y, v.z, 0.5, 0.2); return nil },
		"hadamard":  func(v vectors) []float32 { hadamard64(v.x[:len(v.x)&^63], v.y); return nil },
		"butterfly": func(v vectors) []float32 { butterfly(v.x, v.y); return nil },
		"turn":      func(v vectors) []float32 { turn(v.x, v.y, v.z, v.w); return nil },
		"swiGLU":    func(v vectors) []float32 { scale(v.x, 20); swiGLU(v.x, v.y); return nil },
		"gelu":      func(v vectors) []float32 { gelu(v.x); return nil },
	}
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for name, run := range cases {
			for _, n := range []int{0, 16, 48, 64, 208, 1024} {
				// The vectors have gaps between them, so that a stray store is seen.
				inputs := append(noise(r, n+Lanes, 5), noise(r, 3*(n+Lanes), 1)...)
				under := func(s set) []float32 {
					defer func(s set) { active = s }(active)
					active = s
					all, step := slices.Clone(inputs), n+Lanes
					results := run(vectors{all[:n], all[step:][:n], all[2*step:][:n], all[3*step:][:n]})
					return append(all, results...)
				}
				near(t, name, under(active), under(setPortable), 1e-5, 1)
			}
		}
	})
}

func TestSoftmax(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for _, n := range []int{3, 16, 37, 5003} {
			x := noise(r, n, 5)
			x[1], x[n-1] = minusInfinity, x[0]
			want, total := make([]float32, n), 0.0
			for _, v := range x {
				total += math.Exp(float64(v))
			}
			for i, v := range x {
				want[i] = float32(math.Exp(float64(v)) / total)
			}
			Softmax(x, x)
			near(t, "softmax", x, want, 1e-5, 0)
			if x[0] != x[n-1] {
				t.Errorf("equal logits gave %g and %g", x[0], x[n-1])
			}
		}
		masked := slices.Repeat([]float32{minusInfinity}, 20)
		Softmax(masked, masked)
		near(t, "all masked", masked, make([]float32, 20), 0, 0)
	})
}

func TestRankingMatchesAStableSort(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for range 300 {
			x := make([]float32, 1+r.IntN(200))
			want, levels := make([]int32, len(x)), 1+r.IntN(40)
			for i := range x {
				// Few levels give ties, and the logarithm of 0 gives -Inf.
				x[i], want[i] = float32(math.Log(float64(r.IntN(levels)))), int32(i)
			}
			slices.SortStableFunc(want, func(a, b int32) int { return cmp.Compare(x[b], x[a]) })
			k := r.IntN(40)
			if got := TopK(nil, x, k); !slices.Equal(got, want[:min(k, len(x))]) {
				t.Fatalf("TopK(%v, %d) = %v", x, k, got)
			}
			if got := Argmax(x); got != int(want[0]) {
				t.Fatalf("Argmax(%v) = %d", x, got)
			}
		}
	})
}

func TestTailsAreIncluded(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		x, y := noise(r, 37, 1), noise(r, 37, 1)
		near(t, "sum and dot", []float32{Sum(x), Dot(x, y)}, []float32{sumGo(x), dotGo(x, y)}, 1e-5, 1)
		want := make([]float32, len(x))
		for i := range x {
			want[i] = (y[i] + 2*x[i]) * 3 * x[i]
		}
		Axpy(y, 2, x)
		Scale(y, 3)
		Mul(y, x)
		near(t, "entrywise", y, want, 1e-5, 1)
	})
}

func TestMatMul(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for _, shape := range [][3]int{{1, 1, 1}, {4, 3, 16}, {7, 130, 53}, {8, 20, 96}, {9, 260, 450}} {
			m, k, n := shape[0], shape[1], shape[2]
			a, b, c := noise(r, m*k, 1), noise(r, k*n, 1), noise(r, m*n, 1)
			want := slices.Clone(c)
			for i := range want {
				for p := range k {
					want[i] += a[i/n*k+p] * b[p*n+i%n]
				}
			}
			MatMul(c, a, b, m, k, n)
			near(t, "product", c, want, 1e-4, 1)
		}
	})
}

func TestRotationKeepsProductsAndSpreadsOutliers(t *testing.T) {
	eachSet(t, func(t *testing.T, r *rand.Rand) {
		for _, width := range []int{40, 576, 1536} {
			rotation := NewRotation(width)
			x, y := noise(r, rotation.Width(), 1)[:width], noise(r, rotation.Width(), 1)[:width]
			x[7] = 800
			want := Dot(x, y)
			x, y = rotation.Apply(x), rotation.Apply(y)
			near(t, "inner product", []float32{Dot(x, y)}, []float32{want}, 1e-5, 800)
			if top := magnitude(x); top > 105 {
				t.Errorf("width %d: an entry of %g is left", width, top)
			}
		}
	})
}

// An emulator that lacked the set under test would otherwise pass by testing only the others.
func TestTheSetAskedForIsThere(t *testing.T) {
	if _, err := Active(); err != nil {
		t.Error(err)
	}
}

func TestUnknownKernelsAreRefused(t *testing.T) {
	if _, err := choose("mmx"); err == nil || !strings.Contains(err.Error(), "portable") {
		t.Errorf("got %v, want an error that lists the choices", err)
	}
	if s, err := choose("portable"); s != setPortable || err != nil {
		t.Errorf("got %v, %v", s, err)
	}
}
