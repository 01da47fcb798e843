package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// File is a file worth indexing.
type File struct {
	// Path is relative to the folder, with forward slashes.
	Path string
	// Content is the bytes on disk. Text decodes them.
	Content []byte
}

// Walk returns the files under dir that are worth indexing, sorted by path, and what it left out.
func Walk(dir string) (files []File, skipped []Skipped, err error) {
	folder, err := NewFolder(dir, MaxFileBytes)
	if err != nil {
		return nil, nil, err
	}
	skipped, err = folder.Walk(Everything(), Visitor{File: func(file File) error {
		files = append(files, file)
		return nil
	}})
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files, skipped, err
}

// Folder is a project's folder, which can be walked again as it changes.
type Folder struct {
	// Dir is absolute and has no links in it.
	Dir          string
	maxFileBytes int64
	repositories map[string]repository
}

// NewFolder checks that dir is a folder. Files past maxFileBytes will be left out.
func NewFolder(dir string, maxFileBytes int64) (*Folder, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, fmt.Errorf("project folder: %w", err)
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("project folder: %s is a file; name the folder that holds the project", dir)
	}
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return &Folder{Dir: dir, maxFileBytes: maxFileBytes, repositories: map[string]repository{}}, err
}

// Scope is a set of paths relative to a Folder. Each stands for all that is under it too.
type Scope map[string]bool

// Everything is the scope of a whole folder.
func Everything() Scope { return Scope{".": true} }

// Covers reports whether name is in the scope.
func (s Scope) Covers(name string) bool {
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '/') {
		if s[name[:end]] {
			return true
		}
	}
	return s["."]
}

// Visitor receives what a walk finds. An error ends the walk. Only File is required.
type Visitor struct {
	File func(File) error
	// Folder is called with the relative path of each folder in scope, before anything in it is read.
	Folder func(name string) error
	// Excludes is called before reading each file of rules that may lie outside the folders walked.
	Excludes func(absolute string)
}

// Walk visits the files in scope that are worth indexing, and returns what it left out. A file of rules that cannot be
// read is an error, since going on could send what it guards.
func (f *Folder) Walk(scope Scope, visitor Visitor) ([]Skipped, error) {
	w := walker{Folder: f, visitor: visitor, scope: scope, leadsToScope: map[string]bool{}}
	for name := range scope {
		for ; name != "." && name != "/"; name = path.Dir(name) {
			w.leadsToScope[name] = true
		}
	}
	inherited, err := w.rulesAbove()
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(f.Dir)
	if err != nil {
		return nil, fmt.Errorf("project folder: %w", err)
	}
	defer root.Close()
	err = w.walk(root, ".", inherited)
	return w.skipped, err
}

type walker struct {
	*Folder
	visitor      Visitor
	scope        Scope
	leadsToScope map[string]bool
	skipped      []Skipped
}

// walk visits one folder. Reading through its Root keeps out a link that replaces a file during the walk.
func (w *walker) walk(root *os.Root, name string, inherited rules) error {
	if w.visitor.Folder != nil && w.scope.Covers(name) {
		if err := w.visitor.Folder(name); err != nil {
			return err
		}
	}
	entries, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return w.unreadable(name+"/", err)
	}
	inForce, err := w.rulesIn(filepath.Join(w.Dir, name), inherited)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if child := path.Join(name, entry.Name()); w.leadsToScope[child] || w.scope.Covers(child) {
			if err := w.visit(root, child, entry, inForce); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) visit(parent *os.Root, name string, entry fs.DirEntry, inForce rules) error {
	reason := w.screenEntry(name, entry, inForce)
	switch {
	case reason != "" && entry.IsDir():
		w.skip(name+"/", reason)
	case reason != "":
		w.skip(name, reason)
	case entry.IsDir():
		root, err := parent.OpenRoot(entry.Name())
		if err != nil {
			return w.unreadable(name+"/", err)
		}
		defer root.Close()
		return w.walk(root, name, inForce)
	default:
		return w.visitFile(parent, name)
	}
	return nil
}

func (w *walker) screenEntry(name string, entry fs.DirEntry, inForce rules) string {
	if reason := screenName(entry.Name(), entry.IsDir()); reason != "" {
		return reason
	}
	switch file := inForce.ignoring(path.Join(filepath.ToSlash(w.Dir), name), entry.IsDir()); {
	case file != "":
		return "ignored by " + file
	case entry.Type()&fs.ModeSymlink != 0:
		return "a link"
	case !entry.IsDir() && !entry.Type().IsRegular():
		return "not a regular file"
	case !ValidPath(name):
		return fmt.Sprintf("its path is not UTF-8, has a backslash or is over %d bytes", MaxPathBytes)
	}
	return ""
}

func (w *walker) visitFile(parent *os.Root, name string) error {
	content, reason, err := w.read(parent, path.Base(name))
	if err != nil {
		return w.unreadable(name, err)
	}
	if reason != "" {
		w.skip(name, reason)
		return nil
	}
	return w.visitor.File(File{Path: name, Content: content})
}

// read returns a file's content, or the reason to leave it out.
func (w *walker) read(parent *os.Root, base string) (content []byte, reason string, err error) {
	file, err := parent.Open(base)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, "", err
	}
	if info.Size() > w.maxFileBytes {
		return nil, tooLarge(info.Size(), w.maxFileBytes), nil
	}
	content = make([]byte, info.Size())
	n, err := io.ReadFull(file, content)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) { // A save may be truncating it.
		return nil, "", err
	}
	return content[:n], screenText(Text(content[:n])), nil
}

func (w *walker) skip(name, reason string) {
	w.skipped = append(w.skipped, Skipped{Path: name, Reason: reason})
}

// unreadable skips what the user may not read or has just removed. Any other failure ends the walk, so that a failing
// disk is not taken for an emptied project.
func (w *walker) unreadable(name string, err error) error {
	switch {
	case name == "./":
		return fmt.Errorf("project folder: %w", err)
	case errors.Is(err, fs.ErrPermission):
		w.skip(name, "no permission to read it")
	case !isGone(err):
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }
