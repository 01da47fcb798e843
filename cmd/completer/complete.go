package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/alecthomas/kong"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/durationpb"

	"completer/client"
	"completer/internal/server"
	"completer/internal/session"
	completerv1 "completer/proto/completer/v1"
)

type completeCmd struct {
	Cursor  position `arg:"" name:"FILE:LINE[:COL]" help:"The cursor, counted from 1 and in characters. Without COL, the end of the line."`
	Project string   `type:"existingdir" placeholder:"DIR" help:"Upload this folder first. FILE may be relative to it."`
	Session string   `help:"The session. By default, that of --project, or else of the nearest folder around FILE that has one."`
	JSON    bool     `help:"Print the whole response as JSON."`
	requestFlags
	clientFlags
	serviceFlags
}

// requestFlags are the options of a CompleteRequest.
type requestFlags struct {
	Preset        string        `group:"Request" help:"The preset, such as none, tic or learned. By default, the server's."`
	Strategy      string        `group:"Request" placeholder:"JSON" help:"A Strategy message of the API, instead of a preset."`
	Explain       bool          `group:"Request" help:"Say why each token was chosen."`
	Block         bool          `group:"Request" help:"Complete the rest of the block rather than of the line."`
	MaxTokens     int32         `group:"Request" help:"Most tokens to generate."`
	Stop          []string      `group:"Request" sep:"none" placeholder:"TEXT" help:"End the suggestion before this text. May be repeated."`
	TimeBudget    time.Duration `group:"Request" help:"Return the text so far after this long."`
	MinConfidence float64       `group:"Request" help:"Keep only the start of the suggestion that is this likely to be right."`
	Candidates    int32         `group:"Request" help:"Find this many suggestions by beam search."`
	Temperature   float64       `group:"Request" help:"Above 0, sample instead of taking the likeliest token."`
	TopP          float64       `group:"Request" help:"Sample from the likeliest tokens that have this much probability together."`
	Seed          uint64        `group:"Request" help:"The seed for sampling."`
}

func (*completeCmd) Help() string {
	return `With --project or --model, and without --server, it starts a server in this process, which opens no port and stores nothing. Otherwise it asks --server.

Examples:

	completer complete shop/cart.py:12 --project shop --explain
	completer complete shop/cart.py:12:9 --server 127.0.0.1:50051 --session shop --json`
}

func (c *completeCmd) Run(ctx context.Context, line *kong.Context) error {
	request, err := c.request()
	if err != nil {
		return err
	}
	inProcess := c.runsInProcess(line)
	connection, hangUp, err := c.connect(ctx, inProcess)
	if err != nil {
		return err
	}
	defer hangUp()
	if request.Session, err = c.prepareSession(ctx, connection, inProcess); err != nil {
		return err
	}
	response, err := connection.Complete(ctx, request)
	if err != nil {
		return err
	}
	return c.print(response)
}

// runsInProcess ignores COMPLETER_MODEL, which may be meant for `serve`, and lets --model outrank COMPLETER_SERVER.
func (c *completeCmd) runsInProcess(line *kong.Context) bool {
	switch {
	case isGiven(line, "server"):
		return false
	case isGiven(line, "model"):
		return true
	}
	return c.Project != "" && os.Getenv("COMPLETER_SERVER") == ""
}

func isGiven(line *kong.Context, flag string) bool {
	return slices.ContainsFunc(line.Path, func(word *kong.Path) bool { return word.Flag != nil && word.Flag.Name == flag })
}

func (c *completeCmd) request() (*completerv1.CompleteRequest, error) {
	request := &completerv1.CompleteRequest{
		Preset: c.Preset, Explain: c.Explain, Block: c.Block, MaxTokens: c.MaxTokens, Stop: c.Stop,
		TimeBudget: durationpb.New(c.TimeBudget), MinConfidence: c.MinConfidence, Candidates: c.Candidates,
		Temperature: c.Temperature, TopP: c.TopP, Seed: c.Seed, Reproducible: true,
	}
	if c.Strategy != "" {
		request.Strategy = new(completerv1.Strategy)
		if err := protojson.Unmarshal([]byte(c.Strategy), request.Strategy); err != nil {
			return nil, fmt.Errorf(`--strategy: %w; write it like {"mask": "MASK_NGRAM_TOP_K", "k": 5}`, err)
		}
	}
	var err error
	if request.Path, err = c.locate(); err != nil {
		return nil, err
	}
	request.Prefix, request.Suffix, err = c.Cursor.read()
	return request, err
}

// locate makes the cursor's file absolute, and returns its path for the server: from the project's root if possible.
func (c *completeCmd) locate() (string, error) {
	file := c.Cursor.file
	if _, err := os.Stat(file); err != nil && c.Project != "" && filepath.IsLocal(file) {
		file = filepath.Join(c.Project, file)
	}
	file, err := filepath.Abs(file)
	if err != nil {
		return "", err
	}
	c.Cursor.file = file
	if inside, err := filepath.Rel(c.Project, file); err == nil && filepath.IsLocal(inside) {
		file = inside
	}
	return strings.ToValidUTF8(filepath.ToSlash(file), "\uFFFD"), nil
}

func (c *completeCmd) connect(ctx context.Context, inProcess bool) (_ *client.Client, hangUp func(), _ error) {
	if !inProcess {
		connection, err := c.dial()
		return connection, func() { _ = connection.Close() }, err
	}
	config := c.serverConfig()
	config.Store = session.InMemory
	running, err := server.Start(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	connection, err := dialLocal(running.Server, 0)
	if err != nil {
		_ = running.Close()
		return nil, nil, err
	}
	// Nothing is stored, so nothing can be lost in stopping.
	return connection, func() { _, _ = connection.Close(), running.Close() }, nil
}

// prepareSession returns the session to complete in, or "" for the file alone.
func (c *completeCmd) prepareSession(ctx context.Context, connection *client.Client, inProcess bool) (string, error) {
	switch {
	case c.Project != "":
		report, err := connection.Sync(ctx, cmp.Or(c.Session, client.SessionName(c.Project)), c.Project)
		printSkipped(report.Skipped)
		return report.Session, err
	case c.Session != "" || inProcess:
		return c.Session, nil
	}
	return enclosingSession(ctx, connection, c.Cursor.file)
}

// enclosingSession finds the session that `completer sync` made of a folder around file, or else one that somebody has
// given such a folder's name.
func enclosingSession(ctx context.Context, connection *client.Client, file string) (string, error) {
	list, err := connection.ListSessions(ctx, &completerv1.ListSessionsRequest{})
	if err != nil {
		return "", err
	}
	var own, namesakes []string
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		own, namesakes = append(own, client.SessionName(dir)), append(namesakes, filepath.Base(dir))
	}
	for _, name := range slices.Concat(own, namesakes) {
		if slices.ContainsFunc(list.GetSessions(), func(s *completerv1.Session) bool { return s.GetName() == name }) {
			fmt.Fprintf(os.Stderr, "using session %s\n", printable(name))
			return name, nil
		}
	}
	fmt.Fprintln(os.Stderr, "using this file alone; name a project with --session")
	return "", nil
}

func (c *completeCmd) print(response *completerv1.CompleteResponse) error {
	if c.JSON {
		encoded, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(response)
		if err != nil {
			return err
		}
		return printJSON(json.RawMessage(encoded))
	}
	fmt.Println(response.GetText())
	for _, other := range response.GetAlternatives() {
		fmt.Println(other.GetText())
	}
	if c.Explain {
		return printExplanation(response)
	}
	return nil
}

func printExplanation(response *completerv1.CompleteResponse) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nTOKEN\tMODEL\tINDEX\tRESULT\tSEEN AT")
	for _, token := range response.GetTokens() {
		place := "-"
		if token.GetLine() > 0 {
			code := strings.Join(strings.Fields(token.GetSource()), " ")
			place = fmt.Sprintf("%s:%d  %s", printable(token.GetPath()), token.GetLine(), printable(code))
		}
		fmt.Fprintf(table, "%q\t%.3f\t%.3f\t%.3f\t%s\n",
			token.GetText(), token.GetModelProbability(), token.GetIndexProbability(), token.GetResultProbability(), place)
	}
	fmt.Fprintf(table, "\npreset %s, confidence %.2f, %d prompt tokens, %s\n", response.GetPreset(), response.GetConfidence(),
		response.GetStats().GetPromptTokens(), response.GetStats().GetTimings()["request"].AsDuration().Round(time.Microsecond))
	return table.Flush()
}
