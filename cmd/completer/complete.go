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

// requestFlags are the options of a CompleteRequest that are of use at a terminal.
type requestFlags struct {
	Preset        string   `group:"Request" help:"The preset, such as none, tic or learned. By default, the server's."`
	Strategy      string   `group:"Request" placeholder:"JSON" help:"A Strategy message of the API, instead of a preset."`
	Explain       bool     `group:"Request" help:"Say why each token was chosen."`
	Block         bool     `group:"Request" help:"Complete the rest of the block rather than of the line."`
	MaxTokens     int32    `group:"Request" placeholder:"N" help:"Most tokens to generate."`
	Stop          []string `group:"Request" sep:"none" placeholder:"TEXT" help:"End the suggestion before this text. May be repeated."`
	MinConfidence float64  `group:"Request" placeholder:"P" help:"Keep only the start of the suggestion that is this likely to be right."`
	Candidates    int32    `group:"Request" placeholder:"N" help:"Find this many suggestions by beam search."`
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
	var root string
	if request.Session, root, err = c.prepareSession(ctx, connection, inProcess); err != nil {
		return err
	}
	request.Path = c.Cursor.pathFrom(root)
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
		MinConfidence: c.MinConfidence, Candidates: c.Candidates, Reproducible: true,
	}
	if c.Strategy != "" {
		request.Strategy = new(completerv1.Strategy)
		if err := protojson.Unmarshal([]byte(c.Strategy), request.Strategy); err != nil {
			return nil, fmt.Errorf(`--strategy: %w; write it like {"mask": "MASK_NGRAM_TOP_K", "k": 5}`, err)
		}
	}
	if err := c.Cursor.locate(c.Project); err != nil {
		return nil, err
	}
	var err error
	request.Prefix, request.Suffix, err = c.Cursor.read()
	return request, err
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

// prepareSession returns the session to complete in, or "" for the file alone, and its folder if that is known.
func (c *completeCmd) prepareSession(ctx context.Context, connection *client.Client, inProcess bool) (name, root string, _ error) {
	switch {
	case c.Project != "":
		report, err := connection.Sync(ctx, cmp.Or(c.Session, client.SessionName(c.Project)), c.Project)
		printLosses(report)
		return report.Session, c.Project, err
	case c.Session != "" || inProcess:
		return c.Session, "", nil
	}
	return enclosingSession(ctx, connection, c.Cursor.file)
}

// enclosingSession finds the session that `completer sync` made of a folder around file, or else one that somebody has
// given such a folder's name.
func enclosingSession(ctx context.Context, connection *client.Client, file string) (name, root string, _ error) {
	list, err := connection.ListSessions(ctx, &completerv1.ListSessionsRequest{})
	if err != nil {
		return "", "", err
	}
	for _, nameOf := range []func(string) string{client.SessionName, filepath.Base} {
		for root = filepath.Dir(file); root != filepath.Dir(root); root = filepath.Dir(root) {
			name = nameOf(root)
			if slices.ContainsFunc(list.GetSessions(), func(s *completerv1.Session) bool { return s.GetName() == name }) {
				fmt.Fprintf(os.Stderr, "using session %s\n", printable(name))
				return name, root, nil
			}
		}
	}
	fmt.Fprintln(os.Stderr, "using this file alone; name a project with --session")
	return "", "", nil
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
