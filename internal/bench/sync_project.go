package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"completer/internal/source"
)

// drawProject copies files of corpus to dir in a fixed random order until they hold so many bytes, and returns their
// paths. No file is used twice, since repeated text is not what an index meets.
func drawProject(dir, corpus string, bytes int64) (paths []string, err error) {
	files, _, err := source.Walk(corpus)
	if err != nil {
		return nil, err
	}
	var drawn int64
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(files)) {
		file := files[i]
		if source.IsIgnoreFile(path.Base(file.Path)) {
			continue
		}
		name := filepath.Join(dir, file.Path)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(name, file.Content, 0o600); err != nil {
			return nil, err
		}
		paths = append(paths, file.Path)
		if drawn += int64(len(file.Content)); drawn >= bytes {
			return paths, nil
		}
	}
	return nil, fmt.Errorf("%s has %d bytes of source and %d are needed; name a larger folder, or lower --megabytes", corpus, drawn, bytes)
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The first only demotes what pools hold.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
