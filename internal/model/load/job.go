package load

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"completer/internal/model/convert"
	"completer/internal/model/hub"
)

// job makes the GGUF file of a source that is not one already.
type job struct {
	source
	progress io.Writer
	quantize bool
	// downloads is a folder that the job has to itself. What a failed job leaves there, the next one goes on from.
	downloads string
}

func (j job) make(ctx context.Context, out string) error {
	if j.kind == localFolder {
		return j.convert(ctx, j.name, out)
	}
	if j.adopt(ctx, out) {
		return nil
	}
	client := hub.FromEnvironment(j.progress)
	repo, err := client.List(ctx, j.repo)
	if err != nil {
		return err
	}
	dir := filepath.Join(j.downloads, repo.Commit)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if j.kind == hubFile {
		return j.fetchFile(ctx, client, repo, dir, out)
	}
	if err := fetchCheckpoint(ctx, client, repo, dir); err != nil {
		return err
	}
	return j.convert(ctx, dir, out)
}

// adopt makes out from what Hugging Face's own tools have downloaded, if that is all there.
func (j job) adopt(ctx context.Context, out string) bool {
	dir, ok := hub.Snapshot(j.repo)
	if !ok {
		return false
	}
	if j.kind == hubCheckpoint {
		return convert.Convert(ctx, dir, out, j.options()) == nil
	}
	blob, err := filepath.EvalSymlinks(filepath.Join(dir, j.file))
	return err == nil && os.Link(blob, out) == nil
}

func (j job) options() convert.Options { return convert.Options{Name: j.label(), Quantize: j.quantize} }

func (j job) convert(ctx context.Context, dir, out string) error {
	fmt.Fprintf(j.progress, "Converting %s to GGUF\n", j.label())
	return convert.Convert(ctx, dir, out, j.options())
}

func (j job) fetchFile(ctx context.Context, client *hub.Client, repo hub.Repo, dir, out string) error {
	if !slices.Contains(repo.Files, j.file) {
		others := slices.DeleteFunc(repo.Files, func(name string) bool { return path.Ext(name) != extension })
		return fmt.Errorf("the repository has no such file; its GGUF files are: %s", cmp.Or(strings.Join(others, ", "), "none"))
	}
	saved := filepath.Join(dir, "file")
	if err := client.Download(ctx, repo, j.file, saved); err != nil {
		return err
	}
	return os.Rename(saved, out)
}

// fetchCheckpoint downloads the weights last, when the rest is known to convert.
func fetchCheckpoint(ctx context.Context, client *hub.Client, repo hub.Repo, dir string) error {
	download := func(names []string) error {
		for _, name := range names {
			if err := client.Download(ctx, repo, name, filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		return nil
	}
	weights, err := convert.WeightFiles(repo.Files)
	if err != nil {
		return err
	}
	if err := download(convert.Descriptions(repo.Files)); err != nil {
		return err
	}
	if err := convert.Check(dir); err != nil {
		return err
	}
	return download(weights)
}
