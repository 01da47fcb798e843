package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

type shellCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
	// The scripts call back with Query, and with the line in COMP_LINE. Shells add Words, which say less.
	Query bool     `hidden:"" env:"-"`
	Words []string `arg:"" optional:"" hidden:""`
}

const bashScript = `complete -o default -C 'completer shell-completion bash --query --' completer`

var shellScripts = map[string]string{
	"bash": bashScript,
	"zsh":  "autoload -Uz compinit bashcompinit\n(( $+functions[compdef] )) || compinit\nbashcompinit\n" + bashScript,
	"fish": `function __completer_words; COMP_LINE=(commandline -cp) completer shell-completion fish --query; end
complete -c completer -f -n '__completer_words | string length -q' -a '(__completer_words)'`,
}

func (*shellCmd) Help() string {
	return `Examples, for the shell's start-up file:

	eval "$(completer shell-completion bash)"
	eval "$(completer shell-completion zsh)"
	completer shell-completion fish | source`
}

func (c *shellCmd) Run(line *kong.Context) error {
	if !c.Query {
		_, err := fmt.Println(shellScripts[c.Shell])
		return err
	}
	typed := []rune(os.Getenv("COMP_LINE"))
	if point, err := strconv.Atoi(os.Getenv("COMP_POINT")); err == nil && point >= 0 && point < len(typed) {
		typed = typed[:point]
	}
	for _, word := range nextWords(line.Model.Node, string(typed)) {
		fmt.Println(word)
	}
	return nil
}

// nextWords returns the commands, flags or values that could finish typed. With none, the shell offers files.
func nextWords(command *kong.Node, typed string) []string {
	words := strings.Split(typed, " ")
	before, last := words[:len(words)-1], words[len(words)-1]
	for _, word := range before {
		if i := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
			command = command.Children[i]
		}
	}
	var choices []string
	for _, child := range command.Children {
		choices = append(choices, child.Name)
	}
	if len(command.Positional) > 0 && command.Positional[0].Enum != "" {
		choices = command.Positional[0].EnumSlice()
	}
	for _, flag := range slices.Concat(command.AllFlags(true)...) {
		if strings.HasPrefix(last, "-") {
			choices = append(choices, "--"+flag.Name)
		} else if flag.Enum != "" && len(before) > 0 && before[len(before)-1] == "--"+flag.Name {
			choices = flag.EnumSlice()
		}
	}
	return slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, last) })
}
