package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var documentedCommand = regexp.MustCompile("(?m)(?:^|`)completer ([a-z][^`#\n]*)")

// TestDocumentedCommandsExist covers the commands named in running text. CI runs those of the sh blocks.
func TestDocumentedCommandsExist(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	root, _ := filepath.Glob("../../*.md")
	found := 0
	for _, page := range append(pages, root...) {
		text, err := os.ReadFile(page)
		check(t, err)
		for _, match := range documentedCommand.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", " "), -1) {
			if found++; !isKnown(newParser().Model.Node, strings.Fields(match[1])) {
				t.Errorf("%s shows a command or flag that does not exist: completer %s", page, match[1])
			}
		}
	}
	if found == 0 {
		t.Error("the docs show no commands")
	}
}

func isKnown(command *kong.Node, words []string) bool {
	if len(command.Children) > 0 && len(words) > 0 {
		i := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == words[0] })
		return i >= 0 && isKnown(command.Children[i], words[1:])
	}
	flags := slices.Concat(command.AllFlags(false)...)
	for _, word := range words {
		name, isFlag := strings.CutPrefix(word, "--")
		name, _, _ = strings.Cut(name, "=")
		if isFlag && name != "" && !slices.ContainsFunc(flags, func(flag *kong.Flag) bool { return flag.Name == name }) {
			return false
		}
	}
	return true
}
