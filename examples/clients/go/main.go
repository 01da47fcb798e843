// Command go is the smallest plugin: it syncs a folder, and prints a suggestion for the end of one of its files.
//
//	go run ./examples/clients/go 127.0.0.1:50051 examples/inventory restock.py
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"completer/client"
	completerv1 "completer/proto/completer/v1"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: SERVER FOLDER FILE")
	}
	if err := suggest(context.Background(), os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func suggest(ctx context.Context, server, folder, path string) error {
	c, err := client.Dial(server, client.Options{})
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.Sync(ctx, "go-example", folder); err != nil {
		return err
	}
	text, err := os.ReadFile(filepath.Join(folder, path))
	if err != nil {
		return err
	}
	response, err := c.Complete(ctx, &completerv1.CompleteRequest{
		Session: "go-example", Path: path, Prefix: strings.TrimRight(string(text), "\r\n"), ClientId: "one-editor-window",
	})
	if err != nil {
		return err
	}
	fmt.Println(response.GetText())
	_, err = c.ReportFeedback(ctx, &completerv1.ReportFeedbackRequest{Id: response.GetId(), Outcome: completerv1.Outcome_OUTCOME_ACCEPTED})
	return err
}
