package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"completer/client"
	completerv1 "completer/proto/completer/v1"
)

type sessionCmd struct {
	List   sessionListCmd   `cmd:"" help:"List your sessions."`
	Show   sessionShowCmd   `cmd:"" help:"Describe a session, and list its files."`
	Delete sessionDeleteCmd `cmd:"" help:"Delete a session and its files from the server."`
}

func (*sessionCmd) Help() string { return "Example:\n\n\tcompleter session list" }

// sessionRow is a session as it is printed.
type sessionRow struct {
	Name       string    `json:"name"`
	Generation int64     `json:"generation"`
	Files      int64     `json:"files"`
	Bytes      int64     `json:"bytes"`
	Updated    time.Time `json:"updated"`
	Paths      []string  `json:"paths,omitzero"`
}

func newSessionRow(s *completerv1.Session) sessionRow {
	return sessionRow{
		Name: s.GetName(), Generation: s.GetGeneration(), Files: s.GetFiles(), Bytes: s.GetBytes(),
		Updated: s.GetUpdateTime().AsTime(),
	}
}

func printSessions(rows ...sessionRow) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tFILES\tSIZE\tGENERATION\tUPDATED")
	for _, row := range rows {
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%s\n", printable(row.Name), row.Files, humanize.Bytes(uint64(row.Bytes)),
			row.Generation, row.Updated.Local().Format(time.DateTime))
	}
	return table.Flush()
}

type sessionListCmd struct {
	JSON bool `help:"Print JSON."`
	clientFlags
}

func (*sessionListCmd) Help() string { return "Example:\n\n\tcompleter session list --json" }

func (c *sessionListCmd) Run(ctx context.Context) error {
	connection, err := c.dial()
	if err != nil {
		return err
	}
	defer connection.Close()
	response, err := connection.ListSessions(ctx, &completerv1.ListSessionsRequest{})
	if err != nil {
		return err
	}
	rows := []sessionRow{}
	for _, session := range response.GetSessions() {
		rows = append(rows, newSessionRow(session))
	}
	if c.JSON {
		return printJSON(rows)
	}
	return printSessions(rows...)
}

type sessionShowCmd struct {
	Name string `arg:"" help:"The session's name."`
	JSON bool   `help:"Print JSON."`
	clientFlags
}

func (*sessionShowCmd) Help() string { return "Example:\n\n\tcompleter session show shop" }

func (c *sessionShowCmd) Run(ctx context.Context) error {
	connection, err := c.dial()
	if err != nil {
		return err
	}
	defer connection.Close()
	response, err := connection.GetSession(ctx, &completerv1.GetSessionRequest{Session: c.Name})
	if err != nil {
		return fmt.Errorf("session %q: %w", c.Name, err)
	}
	row := newSessionRow(response.GetSession())
	if row.Paths, err = sessionPaths(ctx, connection, c.Name); err != nil {
		return err
	}
	if c.JSON {
		return printJSON(row)
	}
	err = printSessions(row)
	fmt.Println()
	for _, path := range row.Paths {
		fmt.Println(printable(path))
	}
	return err
}

func sessionPaths(ctx context.Context, connection *client.Client, session string) ([]string, error) {
	paths := []string{}
	for file, err := range connection.Files(ctx, session) {
		if err != nil {
			return nil, err
		}
		paths = append(paths, file.GetPath())
	}
	return paths, nil
}

type sessionDeleteCmd struct {
	Name string `arg:"" help:"The session's name."`
	clientFlags
}

func (*sessionDeleteCmd) Help() string {
	return "The project's folder is not touched. A running `sync --watch` makes the session again.\n\n" +
		"Example:\n\n\tcompleter session delete shop"
}

func (c *sessionDeleteCmd) Run(ctx context.Context) error {
	connection, err := c.dial()
	if err != nil {
		return err
	}
	defer connection.Close()
	if _, err := connection.DeleteSession(ctx, &completerv1.DeleteSessionRequest{Session: c.Name}); err != nil {
		return fmt.Errorf("session %q: %w", c.Name, err)
	}
	_, err = fmt.Printf("deleted session %s\n", c.Name)
	return err
}
