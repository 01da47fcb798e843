package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// quietBytes is the size below which a download is not worth a line.
const quietBytes = 4 << 20

// Download saves one file of repo at path, unless it is there already. The caller keeps the paths of different commits
// apart, since what an earlier call left is taken to be the start of the same file.
func (c *Client) Download(ctx context.Context, repo Repo, name, path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	file, err := os.OpenFile(path+".partial", os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	d := &download{Client: c, repo: repo, name: name, file: file}
	if err := errors.Join(c.retry(ctx, func() error { return d.attempt(ctx) }), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return os.Rename(file.Name(), path)
}

type download struct {
	*Client
	repo Repo
	name string
	file *os.File
	// furthest is the most bytes that the file has had, so that starting over does not count as advancing.
	furthest int64
}

func (d *download) attempt(ctx context.Context) error {
	have, err := d.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	reply, err := d.get(ctx, "/"+d.repo.ID+"/resolve/main/"+d.name, have)
	if err != nil {
		return err
	}
	defer reply.Close()
	if reply.status == http.StatusRequestedRangeNotSatisfiable && reply.header.Get("Content-Range") == fmt.Sprintf("bytes */%d", have) {
		return d.verify(reply.hash, have) // an earlier run was stopped with every byte there
	}
	if have, err = d.resumeAt(reply, have); err != nil {
		return err
	}
	size, err := d.receive(reply, have)
	if err != nil {
		return err
	}
	return d.verify(reply.hash, size)
}

// resumeAt returns the offset in the file at which the reply's body belongs.
func (d *download) resumeAt(reply *reply, have int64) (int64, error) {
	switch {
	case reply.commit != "" && d.repo.Commit != "" && reply.commit != d.repo.Commit:
		return 0, errors.New("the repository changed during the download; try again")
	case reply.status == http.StatusOK:
		return 0, d.file.Truncate(0)
	case reply.status != http.StatusPartialContent && reply.status != http.StatusRequestedRangeNotSatisfiable:
		return 0, reply.refusal()
	case !strings.HasPrefix(reply.header.Get("Content-Range"), fmt.Sprintf("bytes %d-", have)):
		return 0, d.startOver("the hub cannot resume the download")
	}
	return have, nil
}

func (d *download) startOver(reason string) error {
	if err := d.file.Truncate(0); err != nil {
		return err
	}
	return &passing{error: errors.New(reason)}
}

// receive writes the reply's body at an offset, and returns the file's size.
func (d *download) receive(reply *reply, offset int64) (int64, error) {
	var to io.Writer = io.NewOffsetWriter(d.file, offset)
	if bar := d.announce(offset, reply.length); bar != nil {
		defer fmt.Fprintln(d.progress)
		to = io.MultiWriter(to, bar)
	}
	n, err := io.Copy(to, reply)
	if p, ok := errors.AsType[*passing](err); ok {
		p.advanced = offset+n > d.furthest
	}
	d.furthest = max(d.furthest, offset+n)
	return offset + n, err
}

// announce reports a large download: with a bar on a terminal, and with one line in a log.
func (d *download) announce(have, left int64) *progressbar.ProgressBar {
	if have+left < quietBytes {
		return nil
	}
	fmt.Fprintf(d.progress, "Downloading %s of %s (%s)\n", d.name, d.repo.ID, humanize.Bytes(uint64(have+left)))
	if f, ok := d.progress.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		return nil
	}
	bar := progressbar.NewOptions64(have+left, progressbar.OptionSetWriter(d.progress),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond))
	_ = bar.Set64(have) // a bar that cannot be drawn is no reason to stop
	return bar
}

// verify checks the file against an ETag, which is its SHA-256 if it is in large-file storage, and else its id in Git.
func (d *download) verify(want string, size int64) error {
	var h hash.Hash
	switch sum, err := hex.DecodeString(want); {
	case err == nil && len(sum) == sha256.Size:
		h = sha256.New()
	case err == nil && len(sum) == sha1.Size:
		h = sha1.New()
		fmt.Fprintf(h, "blob %d\x00", size)
	default:
		return nil
	}
	if _, err := io.Copy(h, io.NewSectionReader(d.file, 0, size)); err != nil {
		return err
	}
	if !strings.EqualFold(hex.EncodeToString(h.Sum(nil)), want) {
		return d.startOver("the download does not match the hub's hash; try again, or check the proxy and HF_ENDPOINT")
	}
	return nil
}
