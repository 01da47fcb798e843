package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"completer/client"
)

type syncCmd struct {
	Dir          string `arg:"" type:"existingdir" help:"The project's folder."`
	Session      string `help:"The session's name. By default, the folder's name and a hash of where it is."`
	Watch        bool   `help:"Keep the session equal to the folder until interrupted."`
	MaxFileBytes int64  `default:"4194304" help:"Leave out files larger than this."`
	JSON         bool   `help:"Print each upload's report as JSON, with everything that was left out."`
	clientFlags
}

func (*syncCmd) Help() string {
	return `Only what differs is sent, and files that the folder no longer has are deleted from the session. It leaves out what .gitignore and .completerignore list, secrets, links, and binary, minified and huge files.

Example:

	completer sync ~/src/shop --session shop --watch`
}

func (c *syncCmd) Run(ctx context.Context) error {
	connection, err := c.dialWith(client.Options{MaxFileBytes: c.MaxFileBytes})
	if err != nil {
		return err
	}
	defer connection.Close()
	session := cmp.Or(c.Session, client.SessionName(c.Dir))
	if c.Watch {
		return connection.Watch(ctx, session, c.Dir, c.printWatched)
	}
	report, err := connection.Sync(ctx, session, c.Dir)
	if err != nil {
		return err
	}
	return c.print(report)
}

func (c *syncCmd) printWatched(report client.Report, err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "not in sync, and will try again: %s\n", err)
	} else if err := c.print(report); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

func (c *syncCmd) print(report client.Report) error {
	if c.JSON {
		report.Skipped = append([]client.Skipped{}, report.Skipped...) // A list, never null.
		return printJSON(report)
	}
	printLosses(report)
	_, err := fmt.Printf("session %s has %d files (%s): sent %d (%s), deleted %d, skipped %d\n",
		report.Session, report.Files, humanize.Bytes(uint64(report.Bytes)),
		report.Sent, humanize.Bytes(uint64(report.SentBytes)), report.Deleted, len(report.Skipped))
	return err
}

// printLosses says what of the folder the session lacks.
func printLosses(report client.Report) {
	printFirst("skipped", report.Skipped)
	printFirst("lost characters of", report.Garbled)
}

// printFirst names the first few paths for each reason, so that a thousand build products do not hide one secret.
func printFirst(verb string, files []client.Skipped) {
	const shown = 10
	counts := map[string]int{}
	hidden := 0
	for _, file := range files {
		kind := numbers.ReplaceAllString(file.Reason, "")
		if counts[kind]++; counts[kind] > shown {
			hidden++
			continue
		}
		fmt.Fprintf(os.Stderr, "%s %s: %s\n", verb, printable(file.Path), printable(file.Reason))
	}
	if hidden > 0 {
		fmt.Fprintf(os.Stderr, "%s %d more for the same reasons; `completer sync --json` lists them\n", verb, hidden)
	}
}

// numbers matches the sizes and lines by which reasons of one kind differ.
var numbers = regexp.MustCompile(`\d+`)

// printable quotes text that could otherwise act on a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}
