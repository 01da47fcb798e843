// Package hub downloads files from the main branch of a repository on the Hugging Face Hub, or on a mirror of it.
//
// A file appears under its name only when it is whole and matches the hash that the hub gave, if it gave one. An
// interrupted download goes on where it stopped. The token goes to the hub's own origin and no other. A Client is safe
// for concurrent use, but callers must not download to the same path at once.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultEndpoint = "https://huggingface.co"
	defaultPatience = time.Minute
	defaultPause    = 200 * time.Millisecond
	maxListingBytes = 64 << 20
)

// ErrOffline is the result of any request while HF_HUB_OFFLINE is set.
var ErrOffline = errors.New("it is not in the cache, and HF_HUB_OFFLINE forbids downloads")

// Client talks to one hub.
type Client struct {
	endpoint, token string
	offline         bool
	// patience is how long the hub may stay silent, and pause the shortest wait before another attempt.
	patience, pause time.Duration
	progress        io.Writer
}

// FromEnvironment returns the client that Hugging Face's own variables describe. Bars and notices go to progress.
func FromEnvironment(progress io.Writer) *Client {
	seconds, _ := strconv.ParseUint(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 31)
	return &Client{
		endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), defaultEndpoint), "/"),
		token:    strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), savedToken())),
		offline:  slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE"))),
		patience: cmp.Or(time.Duration(seconds)*time.Second, defaultPatience),
		pause:    defaultPause,
		progress: progress,
	}
}

// savedToken returns what `hf auth login` saved, if anything.
func savedToken() string {
	home, err := Home()
	if err != nil {
		return ""
	}
	token, _ := os.ReadFile(filepath.Join(home, "token"))
	return string(token)
}

// Home returns the folder in which Hugging Face's tools keep their files.
func Home() (string, error) {
	if home := os.Getenv("HF_HOME"); home != "" {
		return home, nil
	}
	if cache := os.Getenv("XDG_CACHE_HOME"); cache != "" {
		return filepath.Join(cache, "huggingface"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("there is no home folder to keep models in; set HF_HOME, or name a GGUF file")
	}
	return filepath.Join(home, ".cache", "huggingface"), nil
}

var (
	repoID   = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)
	commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// IsID reports whether name has the form owner/repo.
func IsID(name string) bool { return repoID.MatchString(name) }

// Snapshot returns the folder in which Hugging Face's own tools keep what they have downloaded of a repository's main
// branch. It may hold only some of the files.
func Snapshot(id string) (dir string, ok bool) {
	home, err := Home()
	if err != nil {
		return "", false
	}
	cache := cmp.Or(os.Getenv("HF_HUB_CACHE"), filepath.Join(home, "hub"))
	repo := filepath.Join(cache, "models--"+strings.ReplaceAll(id, "/", "--"))
	commit, _ := os.ReadFile(filepath.Join(repo, "refs", "main"))
	return filepath.Join(repo, "snapshots", string(commit)), commitID.Match(commit)
}

// Repo is a repository's main branch at one moment.
type Repo struct {
	ID string
	// Commit is 40 hexadecimal digits, or empty if the hub does not say.
	Commit string
	Files  []string
}

// List returns the repository of that id.
func (c *Client) List(ctx context.Context, id string) (Repo, error) {
	var listing struct {
		Commit string `json:"sha"`
		Files  []struct {
			Name string `json:"rfilename"`
		} `json:"siblings"`
	}
	err := c.retry(ctx, func() error {
		reply, err := c.get(ctx, "/api/models/"+id+"/revision/main", 0)
		if err != nil {
			return err
		}
		defer reply.Close()
		if reply.status != http.StatusOK {
			return reply.refusal()
		}
		if err := json.NewDecoder(io.LimitReader(reply, maxListingBytes)).Decode(&listing); err != nil {
			return fmt.Errorf("reading the hub's list of files: %w", err)
		}
		return nil
	})
	repo := Repo{ID: id, Commit: commitID.FindString(listing.Commit)}
	for _, file := range listing.Files {
		repo.Files = append(repo.Files, file.Name)
	}
	return repo, err
}
