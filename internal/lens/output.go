package lens

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// The files that Write writes.
const (
	PageFile    = "index.html"
	ResultsFile = "results.json"
)

// Prepare makes the folder for Write, so that a bad one fails before the work is done. A folder that it makes is hidden
// from Git, and so from a sync. It refuses a folder with only one of the two files, which is then not an earlier report's.
func Prepare(dir string) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
	}
	_, noPage := os.Stat(filepath.Join(dir, PageFile))
	_, noResults := os.Stat(filepath.Join(dir, ResultsFile))
	if (noPage == nil) != (noResults == nil) {
		return fmt.Errorf("%s has an %s or a %s that is not from an earlier report", dir, PageFile, ResultsFile)
	}
	return nil
}

// Write writes the page and the results into a prepared folder. Only their owner can read them: they quote the files.
func (r *Results) Write(dir string) error {
	content, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	page, err := r.page()
	if err != nil {
		return err
	}
	return errors.Join(page.WriteFile(filepath.Join(dir, PageFile)), os.WriteFile(filepath.Join(dir, ResultsFile), append(content, '\n'), 0o600))
}

// WriteText writes the main results as tables for a terminal.
func (r *Results) WriteText(w io.Writer) error {
	return errors.Join(r.depthTable().WriteText(w), r.namesTable().WriteText(w), r.attentionTable().WriteText(w))
}
