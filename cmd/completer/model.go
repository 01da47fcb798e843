package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"completer/internal/model/load"
)

type modelCmd struct {
	Pull    modelPullCmd    `cmd:"" help:"Download and convert a model ahead of its first use."`
	Convert modelConvertCmd `cmd:"" help:"Write a checkpoint as a GGUF file."`
	Inspect modelInspectCmd `cmd:"" help:"Describe a model."`
	List    modelListCmd    `cmd:"" help:"List the models in the cache."`
	Remove  modelRemoveCmd  `cmd:"" help:"Delete a model from the cache."`
}

func (*modelCmd) Help() string {
	return `The cache is the folder "completer" in HF_HOME, which is ~/.cache/huggingface unless it is set. Downloads honour HF_TOKEN, HF_ENDPOINT and HF_HUB_OFFLINE.

Example:

	completer model pull HuggingFaceTB/SmolLM2-135M`
}

type modelPullCmd struct {
	Name string `arg:"" optional:"" env:"COMPLETER_MODEL" help:"A hub id, owner/repo:file.gguf or a checkpoint's folder (default: the default model)."`
}

func (*modelPullCmd) Help() string {
	return "Prints the path of the GGUF file.\n\nExample:\n\n\tcompleter model pull HuggingFaceTB/SmolLM2-135M"
}

func (c *modelPullCmd) Run(ctx context.Context) error {
	path, err := load.Path(ctx, c.Name, os.Stderr)
	if err != nil {
		return err
	}
	_, err = fmt.Println(path)
	return err
}

type modelConvertCmd struct {
	Name      string `arg:"" help:"A hub id or a checkpoint's folder."`
	Out       string `arg:"" help:"The GGUF file to write."`
	Q8        bool   `name:"q8" help:"Store the matrices as Q8_0, at about a byte for each weight."`
	Overwrite bool   `help:"Replace the file if it exists." env:"-"`
}

func (*modelConvertCmd) Help() string {
	return "Example:\n\n\tcompleter model convert --q8 HuggingFaceTB/SmolLM2-135M smollm2.gguf"
}

func (c *modelConvertCmd) Run(ctx context.Context) error {
	if _, err := os.Lstat(c.Out); err == nil && !c.Overwrite {
		return fmt.Errorf("%s exists; choose another name, or pass --overwrite", c.Out)
	}
	return load.Convert(ctx, c.Name, c.Out, c.Q8, os.Stderr)
}

type modelListCmd struct {
	JSON bool `help:"Print JSON."`
}

func (*modelListCmd) Help() string { return "Example:\n\n\tcompleter model list" }

func (c *modelListCmd) Run() error {
	models, err := load.List()
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(models)
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "NAME\tSIZE\tFILE")
	for _, m := range models {
		fmt.Fprintf(w, "%s\t%s\t%s\n", m.Name, humanize.Bytes(uint64(m.Bytes)), cmp.Or(m.Path, "(incomplete)"))
	}
	return w.Flush()
}

type modelRemoveCmd struct {
	Name string `arg:"" help:"A name that \"completer model list\" shows."`
}

func (*modelRemoveCmd) Help() string {
	return "Your own files and folders are never deleted.\n\nExample:\n\n\tcompleter model remove HuggingFaceTB/SmolLM2-135M"
}

func (c *modelRemoveCmd) Run(ctx context.Context) error {
	removed, err := load.Remove(ctx, c.Name, os.Stderr)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("Removed %s (%s)\n", removed.Name, humanize.Bytes(uint64(removed.Bytes)))
	return err
}

type modelInspectCmd struct {
	Name string `arg:"" optional:"" env:"COMPLETER_MODEL" help:"Any name that --model takes (default: the default model)."`
	JSON bool   `help:"Print JSON."`
}

func (*modelInspectCmd) Help() string {
	return "Example:\n\n\tcompleter model inspect HuggingFaceTB/SmolLM2-135M"
}

func (c *modelInspectCmd) Run(ctx context.Context) error {
	s, err := load.Inspect(ctx, c.Name, os.Stderr)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(s)
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Name\t%s\nFile\t%s\nArchitecture\t%s\n", s.Name, s.Path, s.Architecture)
	fmt.Fprintf(w, "Weights\t%s in %s, mostly %s\n", humanize.Comma(s.Parameters), humanize.Bytes(uint64(s.Bytes)), s.Type)
	fmt.Fprintf(w, "Shape\t%d layers, width %d, %d heads, %d positions\n", s.Layers, s.Width, s.Heads, s.Context)
	fmt.Fprintf(w, "Tokenizer\t%s, %d tokens\n", s.Tokenizer, s.Tokens)
	if s.CPUProblem == "" {
		fmt.Fprintln(w, "Runs on cpu\tyes")
	} else {
		fmt.Fprintf(w, "Runs on cpu\tno: %s\n", s.CPUProblem)
	}
	return w.Flush()
}
