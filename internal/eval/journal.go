package eval

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// journalLifetime is how long a journal outlives its last use.
const journalLifetime = 7 * 24 * time.Hour

// Journal is an append-only file of outcomes, each under a digest of its task, project and setting. A line that was
// cut short is ignored. It is safe for concurrent use.
type Journal struct {
	file    *os.File
	entries map[string]json.RawMessage
	reused  atomic.Int64
}

type journalEntry struct {
	Key   string
	Value json.RawMessage
}

// OpenJournal opens the journal in dir that belongs to this very program, and to the files and names in identity,
// which must cover whatever else shapes a suggestion. It deletes the journals that have expired.
func OpenJournal(dir string, identity ...string) (*Journal, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	removeExpired(dir)
	var versions []string
	for _, name := range append(identity, program) {
		versions = append(versions, version(name))
	}
	file, err := os.OpenFile(filepath.Join(dir, digest(versions)+".jsonl"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{file: file, entries: map[string]json.RawMessage{}}
	if err := j.read(); err != nil {
		file.Close()
		return nil, err
	}
	return j, nil
}

// version returns a name together with the size and time of its file, if it has one.
func version(name string) string {
	if info, err := os.Stat(name); err == nil {
		return fmt.Sprintln(name, info.Size(), info.ModTime().UnixNano())
	}
	return name
}

func removeExpired(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".jsonl" && time.Since(info.ModTime()) > journalLifetime {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func (j *Journal) read() error {
	content, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	for line := range bytes.Lines(content) {
		var entry journalEntry
		if json.Unmarshal(line, &entry) == nil {
			j.entries[entry.Key] = entry.Value
		}
	}
	// This ends a line that was cut short, and renews the journal's lifetime.
	_, err = j.file.WriteString("\n")
	return err
}

// Reused returns how many outcomes have come from the journal.
func (j *Journal) Reused() int { return int(j.reused.Load()) }

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

// remember returns the journal's value for key, or else computes and records it.
func remember[T any](j *Journal, key string, compute func() (T, error)) (value T, err error) {
	if j == nil {
		return compute()
	}
	if known, ok := j.entries[key]; ok && json.Unmarshal(known, &value) == nil {
		j.reused.Add(1)
		return value, nil
	}
	if value, err = compute(); err != nil {
		return value, err
	}
	return value, json.NewEncoder(j.file).Encode(map[string]any{"Key": key, "Value": value})
}

// digest identifies values that hold no pointers.
func digest(values ...any) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%#v", values)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
