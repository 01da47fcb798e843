package eval

import (
	"regexp"
	"slices"

	"completer/internal/eval/task"
	"completer/internal/metrics"
)

// Results is what a run found. Its JSON form quotes no code.
type Results struct {
	Model string `json:"model"`
	Conditions
	// LongestPrompt is under the budget if the files are short, or if the model's context is.
	LongestPrompt int           `json:"longest_prompt"`
	Parallel      int           `json:"parallel"`
	Projects      []ProjectSize `json:"projects"`
	Kinds         []KindResults `json:"kinds"`
	Timings       []Timings     `json:"timings"`
	// Suggestions holds every task's suggestion under every setting.
	Suggestions []Suggestion `json:"-"`
}

// ProjectSize describes a project, and the time that tokenizing and indexing it took.
type ProjectSize struct {
	Name               string  `json:"name"`
	Files              int     `json:"files"`
	Tokens             int     `json:"tokens"`
	InputsMilliseconds float64 `json:"ngram_inputs_ms"`
	BuildMilliseconds  float64 `json:"ngram_build_ms"`
}

// KindResults covers the tasks of one kind.
type KindResults struct {
	Kind  task.Kind `json:"kind"`
	Tasks int       `json:"tasks"`
	Files int       `json:"files"`
	Rows  []Row     `json:"rows"`
	Sweep *Sweep    `json:"sweep,omitempty"`
}

// Row is a setting's scores in real generation.
type Row struct {
	Setting
	ExactMatch     Score `json:"exact_match"`
	EditSimilarity Score `json:"edit_similarity"`
	// FirstWord is how often the suggestion is right up to the end of the target's first word.
	FirstWord Score `json:"first_word"`
	// ByProject is the exact match in each project.
	ByProject map[string]Score `json:"by_project"`
	// Confidence is nil where the target ends before the line does, since confidence is about the whole line.
	Confidence *Confidence `json:"confidence,omitempty"`
}

// Suggestion is one setting's answer to one task.
type Suggestion struct {
	Kind    task.Kind `json:"kind"`
	Project string    `json:"project"`
	Path    string    `json:"path"`
	Line    int       `json:"line"`
	Setting
	Target       string  `json:"target"`
	Answer       string  `json:"answer"`
	Exact        bool    `json:"exact"`
	Confidence   float64 `json:"confidence"`
	PromptTokens int     `json:"prompt_tokens"`
}

// Timings is a setting's mean time in each stage, in milliseconds.
type Timings struct {
	Setting
	PerToken   map[string]float64 `json:"per_token_ms"`
	PerRequest map[string]float64 `json:"per_request_ms"`
	// PromptTokens is the mean length of a prompt, and CachedTokens the mean part of it that needed no work.
	PromptTokens float64 `json:"prompt_tokens"`
	CachedTokens float64 `json:"cached_tokens"`
}

var (
	tokenStages   = []metrics.Stage{metrics.Softmax, metrics.NgramAdjust, metrics.NgramQuery, metrics.Mix, metrics.AdaptiveTotal, metrics.Overall}
	requestStages = []metrics.Stage{metrics.Queue, metrics.Tokenize, metrics.Prefill, metrics.Decode, metrics.Request}
)

func (r *runner) summarize(trials []trial) *Results {
	results := &Results{Model: r.Model.Name, Conditions: r.Conditions, Parallel: r.Parallel}
	for _, p := range r.Projects {
		if indexed := r.projects[p.Name]; indexed != nil {
			results.Projects = append(results.Projects, indexed.ProjectSize)
		}
	}
	byKind := groupBy(trials, func(t *trial) task.Kind { return t.Kind })
	for _, kind := range task.Kinds {
		if byKind[kind] != nil {
			results.Kinds = append(results.Kinds, r.summarizeKind(kind, byKind[kind]))
		}
	}
	for i, setting := range r.Settings {
		results.Timings = append(results.Timings, meanTimings(trials, i, setting))
	}
	for i := range trials {
		results.Suggestions = append(results.Suggestions, trials[i].suggestions(r.Settings)...)
	}
	for _, suggestion := range results.Suggestions {
		results.LongestPrompt = max(results.LongestPrompt, suggestion.PromptTokens)
	}
	return results
}

func groupBy[K comparable](trials []trial, key func(*trial) K) map[K][]trial {
	groups := map[K][]trial{}
	for i := range trials {
		k := key(&trials[i])
		groups[k] = append(groups[k], trials[i])
	}
	return groups
}

func (r *runner) summarizeKind(kind task.Kind, trials []trial) KindResults {
	k := KindResults{Kind: kind, Tasks: len(trials), Files: len(groupBy(trials, (*trial).file))}
	for i, setting := range r.Settings {
		row := Row{
			Setting:        setting,
			ExactMatch:     scoreSetting(trials, i, exactMatch),
			EditSimilarity: scoreSetting(trials, i, editSimilarity),
			FirstWord:      scoreSetting(trials, i, firstWordMatch),
			ByProject:      map[string]Score{},
		}
		for name, part := range groupBy(trials, func(t *trial) string { return t.Project }) {
			row.ByProject[name] = scoreSetting(part, i, exactMatch)
		}
		if !slices.Contains([]task.Kind{task.Identifier, task.Invocation}, kind) {
			row.Confidence = summarizeConfidence(trials, i)
		}
		k.Rows = append(k.Rows, row)
	}
	if r.grids[kind] != nil {
		k.Sweep = summarizeSweep(trials, r.grids[kind])
	}
	return k
}

// scoreSetting compares a setting's answers with their targets, and the result with that of the first setting.
func scoreSetting(trials []trial, setting int, compare func(answer, target string) float64) Score {
	of := func(setting int) measure {
		return func(t *trial) (float64, float64) { return compare(t.answer(setting), t.Target), 1 }
	}
	if setting == 0 {
		return score(trials, of(0), nil)
	}
	return score(trials, of(setting), of(0))
}

func (t *trial) answer(setting int) string {
	answer, _ := t.Answer(t.outcomes[setting].Suggestion.Text)
	return answer
}

func exactMatch(answer, target string) float64 { return indicator(answer == target) }

var throughFirstWord = regexp.MustCompile(`^[^\pL\pN_]*[\pL\pN_]*`)

func firstWordMatch(answer, target string) float64 {
	return exactMatch(throughFirstWord.FindString(answer), throughFirstWord.FindString(target))
}

func (t *trial) suggestions(settings []Setting) []Suggestion {
	suggestions, line := make([]Suggestion, len(settings)), t.Line()
	for i, setting := range settings {
		suggestions[i] = Suggestion{
			Kind: t.Kind, Project: t.Project, Path: t.Path, Line: line, Setting: setting,
			Target: t.Target, Answer: t.answer(i), Exact: t.answer(i) == t.Target,
			Confidence: t.outcomes[i].Suggestion.Confidence, PromptTokens: t.outcomes[i].Stats.PromptTokens,
		}
	}
	return suggestions
}

func meanTimings(trials []trial, index int, setting Setting) Timings {
	t := Timings{Setting: setting, PerToken: map[string]float64{}, PerRequest: map[string]float64{}}
	var sum metrics.Timings
	var tokens float64
	requests := float64(len(trials))
	for i := range trials {
		stats := trials[i].outcomes[index].Stats
		for stage, took := range stats.Timings {
			sum[stage] += took
		}
		tokens += float64(stats.GeneratedTokens)
		t.PromptTokens += float64(stats.PromptTokens) / requests
		t.CachedTokens += float64(stats.CachedTokens) / requests
	}
	for _, stage := range tokenStages {
		t.PerToken[stage.String()] = ratio(milliseconds(sum[stage]), tokens)
	}
	for _, stage := range requestStages {
		t.PerRequest[stage.String()] = milliseconds(sum[stage]) / requests
	}
	return t
}
