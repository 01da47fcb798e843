// Command ghz writes the requests of several people typing in a project, as a data file for ghz.
//
// One repeated prompt would measure only the cache, and random cursors only prefill. Here each typist retypes a few
// lines of a file, asking every few letters, and then moves to another file.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"completer/internal/source"
	completerv1 "completer/proto/completer/v1"
)

// suffixBytes is about what editors send of the text below the cursor.
const suffixBytes = 2000

type workload struct {
	Dir     string `arg:"" type:"existingdir" help:"The project. Sync it to the session too."`
	Session string `default:"load" help:"The session that the requests name."`
	Preset  string `help:"The preset that the requests name."`
	Typists int    `default:"8" help:"People who type at once."`
	Visits  int    `default:"4" help:"Files that each of them visits."`
	Lines   int    `default:"10" help:"Lines that they type in each visit."`
}

func main() {
	var w workload
	line := kong.Parse(&w, kong.Name("go run ./deploy/ghz"),
		kong.Description("Writes requests for ghz. Example: go run ./deploy/ghz ~/src/shop > deploy/ghz/requests.json"))
	line.FatalIfErrorf(w.write(os.Stdout))
}

func (w workload) write(to io.Writer) error {
	files, _, err := source.Walk(w.Dir)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(file source.File) bool {
		return strings.Count(source.Text(file.Content), "\n") < 2*w.Lines
	})
	if len(files) == 0 || min(w.Typists, w.Visits, w.Lines) < 1 {
		return errors.New("the counts must be positive, and the project needs a file twice as long as --lines")
	}
	encoded, err := json.Marshal(w.requests(files))
	if err != nil {
		return err
	}
	// ghz parses its data as a template, even if it is binary, so doubled braces in the code are escaped.
	_, err = to.Write(bytes.ReplaceAll(encoded, []byte(`{{`), []byte(`{\u007b`)))
	return err
}

// requests interleaves the typists. They have no client_id, with which a call that waits behind others would be
// superseded and so hide the queue.
func (w workload) requests(files []source.File) []*completerv1.CompleteRequest {
	random := rand.New(rand.NewPCG(1, 0))
	order := random.Perm(len(files))
	typists := make([][]*completerv1.CompleteRequest, w.Typists)
	longest := 0
	for visit := range w.Typists * w.Visits {
		typist := &typists[visit%w.Typists]
		*typist = append(*typist, w.visit(files[order[visit%len(files)]], random)...)
		longest = max(longest, len(*typist))
	}
	var requests []*completerv1.CompleteRequest
	for turn := range longest {
		for _, typist := range typists {
			if turn < len(typist) {
				requests = append(requests, typist[turn])
			}
		}
	}
	return requests
}

// pause matches what is typed between two requests: up to six letters of a word, and any punctuation after them.
var pause = regexp.MustCompile(`\w{1,6}[^\w\n]*`)

func (w workload) visit(file source.File, random *rand.Rand) []*completerv1.CompleteRequest {
	text := source.Text(file.Content)
	lines := slices.Collect(strings.Lines(text))
	first := random.IntN(len(lines) - w.Lines)
	start := len(strings.Join(lines[:first], ""))
	below := strings.Join(lines[first+w.Lines:], "")
	suffix := "\n" + strings.ToValidUTF8(below[:min(len(below), suffixBytes)], "")

	var requests []*completerv1.CompleteRequest
	for _, word := range pause.FindAllStringIndex(strings.Join(lines[first:first+w.Lines], ""), -1) {
		requests = append(requests, &completerv1.CompleteRequest{
			Session: w.Session, Preset: w.Preset, Path: file.Path, Prefix: text[:start+word[1]], Suffix: suffix,
		})
	}
	return requests
}
