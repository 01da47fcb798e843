package main

// What eval, tune and lens share.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"completer/client"
	"completer/internal/eval/cache"
	"completer/internal/eval/task"
	"completer/internal/kernel"
	"completer/internal/model/load"
)

// loadProjects reads folders, and says which files of code it left out or could not read in full.
func loadProjects(dirs ...string) ([]*task.Project, error) {
	projects, err := task.Load(dirs...)
	for _, project := range projects {
		printLosses(client.Report{Skipped: project.Skipped, Garbled: project.Garbled})
	}
	return projects, err
}

// checkWritable finds out, before hours of work, whether its result can be written. It leaves the files as they were.
func checkWritable(paths ...string) error {
	for _, path := range paths {
		if path == "" {
			continue
		}
		_, missing := os.Lstat(path)
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
		}
		if file.Close(); errors.Is(missing, fs.ErrNotExist) {
			os.Remove(path)
		}
	}
	return nil
}

// openCache opens a folder of this very program's results with this model. The identity names whatever else shapes them.
func (f modelFlags) openCache(ctx context.Context, dir string, identity ...string) (*cache.Cache, error) {
	weights, err := load.Path(ctx, f.Model, os.Stderr)
	program, noProgram := os.Executable()
	kernels, noKernels := kernel.Active()
	if err := errors.Join(err, noProgram, noKernels); err != nil {
		return nil, err
	}
	return cache.Open(dir, append(identity, program, weights, f.Engine, kernels, f.LlamaLib, fmt.Sprint(f.GPULayers))...)
}

// openUserCache opens the user's cache, or returns nil if results are to be fresh.
func (f modelFlags) openUserCache(ctx context.Context, fresh bool, identity ...string) (*cache.Cache, error) {
	if fresh {
		return nil, nil
	}
	var c *cache.Cache
	dir, err := os.UserCacheDir()
	if err == nil {
		c, err = f.openCache(ctx, filepath.Join(dir, "completer", "results"), identity...)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the cache (--fresh does without): %w", err)
	}
	return c, nil
}

// printCacheUse says what a run that has ended took from the cache, or left there.
func printCacheUse(ctx context.Context, c *cache.Cache) {
	switch {
	case ctx.Err() != nil && c == nil:
		fmt.Fprintln(os.Stderr, "\nInterrupted.")
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "\nInterrupted. The same command reuses what was finished.")
	case c.Reused() > 0:
		fmt.Fprintf(os.Stderr, "Results reused from an earlier run: %d.\n", c.Reused())
	}
}

// printResults prints tables, or JSON.
func printResults(results interface{ WriteText(io.Writer) error }, asJSON bool) error {
	if asJSON {
		return printJSON(results)
	}
	return results.WriteText(os.Stdout)
}
