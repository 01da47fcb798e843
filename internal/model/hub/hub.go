// Package hub downloads files from the main branch of a repository on the Hugging Face Hub, or on a mirror of it.
//
// A file appears under its name only when it is whole and matches the hash that the hub gave, if it gave one. An
// interrupted download goes on where it stopped. The token goes to the hub's own origin and no other. A Client is safe
// for concurrent use, but callers must not download to the same path at once.
package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"
)

const maxListingBytes = 64 << 20

var errOffline = errors.New("it is not in the cache, and HF_HUB_OFFLINE forbids downloads")

// Client talks to one hub.
type Client struct {
	endpoint, token string
	offline         bool
	// patience is how long the hub may stay silent, and pause the shortest wait before another attempt.
	patience, pause time.Duration
	progress        io.Writer
}

var (
	repoID   = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)
	commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// IsID reports whether name has the form owner/repo.
func IsID(name string) bool { return repoID.MatchString(name) }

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
