package eval

import (
	"sort"
	"strings"
)

// firstWindow returns the first trial and those after it that can share its prompt.
func firstWindow(trials []trial) []trial {
	n := 1
	for ; n < len(trials); n++ {
		a, b := trials[n-1], trials[n]
		if a.Window == "" || a.Window != b.Window || a.Project != b.Project || a.Path != b.Path || !strings.HasPrefix(b.Prefix, a.Prefix) {
			break
		}
	}
	return trials[:n]
}

const (
	// promptSlack covers the tokens that differ when a prompt is cut out of its file and healed.
	promptSlack = 4
	// maxTokenBytes bounds the search for a prompt's start. Code averages 3 to 4 bytes a token.
	maxTokenBytes = 16
)

// promptStart returns the earliest line start from which the last prefix of a window fits the budget, so that all of
// its prompts can begin there. It returns 0, no limit, if there is nothing to share, or if the first prefix would be
// left with under half of the budget.
func (r *runner) promptStart(first, last string) int {
	if len(first) == len(last) {
		return 0
	}
	budget := r.PromptTokens - len(r.Model.Vocabulary().Start) - promptSlack
	var starts []int
	for i := max(0, len(last)-budget*maxTokenBytes); i < len(first); i++ {
		if i == 0 || first[i-1] == '\n' {
			starts = append(starts, i)
		}
	}
	fits := sort.Search(len(starts), func(i int) bool { return len(r.Model.Encode(nil, last[starts[i]:])) <= budget })
	if fits == len(starts) || len(r.Model.Encode(nil, first[starts[fits]:])) < budget/2 {
		return 0
	}
	return starts[fits]
}
