// Package cache keeps the results of running a model, so that a later run of eval, tune or lens need not repeat them.
//
// Results can spell out the user's code. So only their owner can read them, and opening a cache deletes those that
// have not been used for a week. Each is a file of its own, and one that is damaged or half written is computed again.
// Any number of goroutines and processes may share a folder.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

const (
	lifetime  = 7 * 24 * time.Hour
	extension = ".completer-result"
)

// Cache is a folder of results. A nil Cache keeps nothing.
type Cache struct {
	dir, identity string
	reused        atomic.Int64
}

// Open makes dir if need be. The identity names what shapes every result, such as the model. For a name that is a
// file's, its size and time count too.
func Open(dir string, identity ...string) (*Cache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == extension && time.Since(info.ModTime()) > lifetime {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	c := &Cache{dir: dir}
	for _, name := range identity {
		if info, err := os.Stat(name); err == nil {
			name = fmt.Sprintln(name, info.Size(), info.ModTime().UnixNano())
		}
		c.identity = Key(c.identity, name)
	}
	return c, err
}

// Key identifies values that hold no pointers.
func Key(values ...any) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%#v", values)
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

// Get returns the result under key, or else computes and keeps it. Only exported fields are kept.
func Get[T any](c *Cache, key string, compute func() (T, error)) (value T, err error) {
	if c == nil {
		return compute()
	}
	// A file holds the value, and then its SHA-256.
	path := filepath.Join(c.dir, Key(c.identity, key)+extension)
	content, _ := os.ReadFile(path)
	if n := len(content) - sha256.Size; n > 0 && sha256.Sum256(content[:n]) == [sha256.Size]byte(content[n:]) &&
		gob.NewDecoder(bytes.NewReader(content)).Decode(&value) == nil {
		c.reused.Add(1)
		return value, os.Chtimes(path, time.Time{}, time.Now())
	}
	if value, err = compute(); err != nil {
		return value, err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return value, err
	}
	sum := sha256.Sum256(encoded.Bytes())
	return value, os.WriteFile(path, append(encoded.Bytes(), sum[:]...), 0o600)
}

// Reused returns how many results have come from the folder.
func (c *Cache) Reused() int {
	if c == nil {
		return 0
	}
	return int(c.reused.Load())
}
