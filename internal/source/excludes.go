package source

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A repository is what git's settings add to the ignore files of a working tree.
type repository struct {
	// excludes lists the user's and then the repository's own file of rules. They need not exist.
	excludes []string
	foldCase bool
}

// rulesAbove returns the rules that the folder inherits from the rest of its repository.
func (w *walker) rulesAbove() (inherited rules, err error) {
	above := append(foldersAbove(w.Dir), w.Dir)
	for i, dir := range above[:len(above)-1] {
		w.announce(filepath.Join(dir, gitIgnore), filepath.Join(dir, completerIgnore))
		if inherited, err = w.rulesIn(dir, inherited); err != nil {
			return rules{}, err
		}
		inherited = inherited.sparing(filepath.ToSlash(above[i+1]))
	}
	return inherited, nil
}

// rulesIn adds the rules that dir holds to those in force above it.
func (w *walker) rulesIn(dir string, inForce rules) (_ rules, err error) {
	var gits []string
	if isRepository(dir) {
		repo, known := w.repositories[dir]
		if !known {
			repo = readRepository(dir)
			w.repositories[dir] = repo
		}
		w.announce(repo.excludes...)
		gits, inForce.foldCase = slices.Clip(repo.excludes), repo.foldCase
	}
	for _, file := range append(gits, filepath.Join(dir, gitIgnore)) {
		if inForce.git, err = w.readRules(inForce.git, file, dir); err != nil {
			return rules{}, err
		}
	}
	inForce.ours, err = w.readRules(inForce.ours, filepath.Join(dir, completerIgnore), dir)
	return inForce, err
}

func (w *walker) announce(files ...string) {
	if w.visitor.Excludes != nil {
		for _, file := range files {
			w.visitor.Excludes(file)
		}
	}
}

func (w *walker) readRules(inherited []rule, file, dir string) ([]rule, error) {
	content, err := readRegular(file)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which files to leave out: %w", err)
	}
	if len(content) == 0 {
		return inherited, nil
	}
	if relative, err := filepath.Rel(w.Dir, file); err == nil {
		file = filepath.ToSlash(relative)
	}
	return parseRules(inherited, file, strings.TrimSuffix(filepath.ToSlash(dir), "/")+"/", Text(content)), nil
}

// readRegular returns nothing for a file that is missing, or that is a pipe or device and could block.
func readRegular(file string) ([]byte, error) {
	info, err := os.Stat(file)
	if isGone(err) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	return os.ReadFile(file)
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// foldersAbove returns the folders from the top of dir's repository down to dir's parent.
func foldersAbove(dir string) []string {
	var above []string
	for !isRepository(dir) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return nil
		}
		dir, above = parent, append([]string{parent}, above...)
	}
	return above
}

func readRepository(dir string) repository {
	home, _ := os.UserHomeDir() // Without a home, the user has no file of rules.
	configs := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	users := cmp.Or(gitConfig(dir, "--path", "core.excludesFile"), filepath.Join(configs, "git", "ignore"))
	// In a linked working tree or a submodule, .git is a file that points to the real folder.
	common := follow(filepath.Join(dir, ".git"), "gitdir: ", filepath.Join(dir, ".git"))
	common = follow(filepath.Join(common, "commondir"), "", common)
	return repository{
		excludes: []string{resolve(dir, users), filepath.Join(common, "info", "exclude")},
		foldCase: gitConfig(dir, "--bool", "core.ignoreCase") == "true",
	}
}

// gitConfig returns a setting, or "" if it is not set or git is not installed.
func gitConfig(dir, kind, name string) string {
	value, _ := exec.Command("git", "-C", dir, "config", kind, "--get", name).Output()
	return strings.TrimSpace(string(value))
}

// follow returns the path that a file holds after prefix, or otherwise if there is no such file.
func follow(file, prefix, otherwise string) string {
	content, err := readRegular(file)
	if err != nil || len(content) == 0 {
		return otherwise
	}
	return resolve(filepath.Dir(file), strings.TrimSpace(strings.TrimPrefix(string(content), prefix)))
}

func resolve(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}
