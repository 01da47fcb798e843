package tune

import (
	"context"
	"io"
	"slices"
	"sync"

	"completer/internal/eval/task"
	"completer/internal/kernel"
	"completer/internal/report"
	"completer/internal/strategy/learned/network"
)

const (
	// A batch is split into a fixed number of shards, so the result does not depend on the number of cores.
	batchLines, shards = 24, 4
	// The learning rates from random weights, and from fitted ones.
	scratchRate, refitRate = 4e-3, 4e-4
	weightDecay            = 0.05
)

// fit returns the weights after epochs passes of AdamW over the lines. The rate rises briefly, and then falls to zero.
func fit(ctx context.Context, start network.Weights, lines []line, epochs int, rate float64, progress io.Writer) (network.Weights, error) {
	weights, adam, taken := slices.Clone(start), kernel.Adam{Epsilon: 1e-6}, 0
	workers, random := make([]worker, shards), task.Random("fit")
	lines = slices.Clone(lines)
	steps := epochs * ((len(lines) + batchLines - 1) / batchLines)
	advance := report.Progress(progress, "Fitting", steps)
	for range epochs {
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		for batch := range slices.Chunk(lines, batchLines) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			taken++
			step, done := gradientOf(workers, weights, batch), float64(taken)/float64(steps)
			adam.Direction(step)
			kernel.Axpy(step, weightDecay, weights)
			kernel.Axpy(weights, -float32(rate*min(done*20, 1-done)), step)
			advance(1)
		}
	}
	return weights, nil
}

func gradientOf(workers []worker, weights network.Weights, batch []line) network.Weights {
	var working sync.WaitGroup
	for shard := range workers {
		working.Go(func() {
			workers[shard].gradient.Reset(weights)
			for i := shard; i < len(batch); i += len(workers) {
				workers[shard].learn(weights, batch[i])
			}
		})
	}
	working.Wait()
	sum := workers[0].gradient.Sum
	for i := range workers[1:] {
		kernel.Axpy(sum, 1, workers[1+i].gradient.Sum)
	}
	return sum
}

type worker struct {
	gradient network.Gradient
	pass     network.Pass
	input    network.Input
}

// learn adds a line's gradient.
func (w *worker) learn(weights network.Weights, l line) {
	for _, step := range l.steps {
		step.load(&w.input)
		w.pass.Forward(weights, &w.input)
		w.pass.Backward(&w.gradient, &w.input, step.want)
	}
}
