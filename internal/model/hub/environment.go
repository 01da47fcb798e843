package hub

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The variables and folders here are those of Hugging Face's own tools, and mean what they mean there.

const (
	defaultEndpoint = "https://huggingface.co"
	defaultPatience = time.Minute
	defaultPause    = 200 * time.Millisecond
)

// FromEnvironment returns the client that the variables describe. Bars and notices go to progress.
func FromEnvironment(progress io.Writer) *Client {
	seconds, _ := strconv.ParseUint(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 31)
	return &Client{
		endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), defaultEndpoint), "/"),
		token:    strings.TrimSpace(token()),
		offline:  isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		patience: cmp.Or(time.Duration(seconds)*time.Second, defaultPatience),
		pause:    defaultPause,
		progress: progress,
	}
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

// token returns HF_TOKEN, or else what `hf auth login` saved, if anything.
func token() string {
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return ""
	}
	saved, _ := os.ReadFile(inHome("HF_TOKEN_PATH", "token"))
	return cmp.Or(os.Getenv("HF_TOKEN"), string(saved))
}

// Home returns the folder in which Hugging Face's tools keep their files.
func Home() (string, error) {
	if home := pathIn("HF_HOME"); home != "" {
		return home, nil
	}
	if cache := pathIn("XDG_CACHE_HOME"); cache != "" {
		return filepath.Join(cache, "huggingface"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("there is no home folder to keep models in; set HF_HOME, or name a GGUF file")
	}
	return filepath.Join(home, ".cache", "huggingface"), nil
}

// pathIn returns the path in a variable. No shell has expanded the ~ of one from a Dockerfile, a unit or a .env file.
func pathIn(variable string) string {
	path := os.Getenv(variable)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return filepath.Join(home, path[1:])
	}
	return path
}

// inHome returns the path in a variable, or else that of a name in Home. It is empty if there is neither.
func inHome(variable, name string) string {
	home, err := Home()
	if path := pathIn(variable); path != "" || err != nil {
		return path
	}
	return filepath.Join(home, name)
}

// Snapshot returns the folder in which Hugging Face's tools keep what they have downloaded of a repository's main
// branch. It may hold only some of the files.
func Snapshot(id string) (dir string, ok bool) {
	repo := filepath.Join(inHome("HF_HUB_CACHE", "hub"), "models--"+strings.ReplaceAll(id, "/", "--"))
	commit, _ := os.ReadFile(filepath.Join(repo, "refs", "main"))
	return filepath.Join(repo, "snapshots", string(commit)), commitID.Match(commit)
}
