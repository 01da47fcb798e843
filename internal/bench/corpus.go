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

// drawFiles returns the files of corpus in a fixed random order, until they hold so many bytes. No file is used twice,
// since repeated text is not what an index meets.
func drawFiles(corpus string, bytes int64) (drawn []source.File, err error) {
	files, _, err := source.Walk(corpus)
	if err != nil {
		return nil, err
	}
	var total int64
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(files)) {
		if source.IsIgnoreFile(path.Base(files[i].Path)) {
			continue
		}
		if drawn, total = append(drawn, files[i]), total+int64(len(files[i].Content)); total >= bytes {
			return drawn, nil
		}
	}
	return nil, fmt.Errorf("%s has %d bytes of source and %d are needed; name a larger folder, or lower --megabytes", corpus, total, bytes)
}

// drawProject writes those files to dir, and returns their paths.
func drawProject(dir, corpus string, bytes int64) (paths []string, err error) {
	files, err := drawFiles(corpus, bytes)
	for _, file := range files {
		name := filepath.Join(dir, file.Path)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(name, file.Content, 0o600); err != nil {
			return nil, err
		}
		paths = append(paths, file.Path)
	}
	return paths, err
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The first only demotes what pools hold.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
