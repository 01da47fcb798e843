package load

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"completer/internal/model/hub"
)

// The cache has a folder for each model, and beside it a lock that a writer holds. The folder has the model's name in
// a file, and either its GGUF file or the downloads so far.
const (
	nameFile     = "name"
	lockInterval = 100 * time.Millisecond
)

// entry is the folder of one model.
type entry struct{ name, dir string }

func cacheDir() (string, error) {
	home, err := hub.Home()
	return filepath.Join(home, "completer"), err
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

var plainEnding = regexp.MustCompile(`[\w.-]{0,60}$`)

func entryOf(name string) (entry, error) {
	cache, err := cacheDir()
	return entry{name, filepath.Join(cache, plainEnding.FindString(name)+"-"+digest(name))}, err
}

func (e entry) downloads() string { return filepath.Join(e.dir, "downloads") }

// ensure returns the entry's file of the given version, which replaces any other.
func (e entry) ensure(ctx context.Context, version string, progress io.Writer, create func(context.Context, string) error) (string, error) {
	path := filepath.Join(e.dir, version+extension)
	if exists(path) {
		return path, nil
	}
	return path, e.write(ctx, progress, func() error {
		if exists(path) { // the lock's last holder made it
			return nil
		}
		e.removeFiles("*" + extension + "*")
		return create(ctx, path)
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// write runs work as the entry's only writer. Downloads are kept until work succeeds.
func (e entry) write(ctx context.Context, progress io.Writer, work func() error) error {
	lock, err := e.lock(ctx, progress)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := errors.Join(os.MkdirAll(e.dir, 0o755), os.WriteFile(filepath.Join(e.dir, nameFile), []byte(e.name), 0o644)); err != nil {
		return err
	}
	if err = work(); err == nil {
		err = os.RemoveAll(e.downloads())
	}
	if describe(e.dir).Bytes == 0 {
		return errors.Join(err, os.RemoveAll(e.dir))
	}
	return err
}

func (e entry) lock(ctx context.Context, progress io.Writer) (*flock.Flock, error) {
	lock := flock.New(e.dir + ".lock")
	locked, err := false, os.MkdirAll(filepath.Dir(e.dir), 0o755)
	if err == nil {
		locked, err = lock.TryLock()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write to the cache: %w; set HF_HOME to a writable folder, or name a GGUF file", err)
	}
	if !locked {
		fmt.Fprintf(progress, "Waiting for another process that is preparing %s\n", e.name)
		_, err = lock.TryLockContext(ctx, lockInterval)
	}
	return lock, err
}

// removeFiles does what it can: a file that stays, as one in use does on Windows, only takes room.
func (e entry) removeFiles(pattern string) {
	names, _ := fs.Glob(os.DirFS(e.dir), pattern)
	for _, name := range names {
		_ = os.Remove(filepath.Join(e.dir, name))
	}
}

// Cached describes a model in the cache.
type Cached struct {
	Name string `json:"name"`
	// Path is the GGUF file. It is empty while the download is incomplete.
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// describe leaves out what it cannot read, since a writer may be at work.
func describe(dir string) Cached {
	name, _ := os.ReadFile(filepath.Join(dir, nameFile))
	cached := Cached{Name: string(name)}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, _ error) error {
		if info != nil && !info.IsDir() && info.Name() != nameFile {
			cached.Bytes += info.Size()
			if filepath.Ext(path) == extension {
				cached.Path = path
			}
		}
		return nil
	})
	return cached
}

// List returns the models in the cache, by name.
func List() ([]Cached, error) {
	cache, err := cacheDir()
	if err != nil {
		return nil, err
	}
	folders, err := os.ReadDir(cache)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	all := []Cached{}
	for _, folder := range folders {
		if cached := describe(filepath.Join(cache, folder.Name())); cached.Name != "" {
			all = append(all, cached)
		}
	}
	slices.SortFunc(all, func(a, b Cached) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// Remove deletes a model from the cache. It never touches a file or a folder that the name itself denotes.
func Remove(ctx context.Context, name string, progress io.Writer) (Cached, error) {
	folder, _ := filepath.Abs(name) // the folder itself may be gone
	for _, candidate := range []string{name, folder} {
		e, err := entryOf(candidate)
		if err != nil {
			return Cached{}, err
		}
		if exists(e.dir) {
			return e.remove(ctx, progress)
		}
	}
	return Cached{}, fmt.Errorf("model %q is not in the cache; see `completer model list`", name)
}

func (e entry) remove(ctx context.Context, progress io.Writer) (Cached, error) {
	lock, err := e.lock(ctx, progress)
	if err != nil {
		return Cached{}, err
	}
	defer lock.Close()
	cached := describe(e.dir)
	return cached, os.RemoveAll(e.dir)
}
