package load

import (
	"context"
	"io"
	"strings"

	"completer/internal/model"
	"completer/internal/model/gguf"
	"completer/internal/model/tokenizer"
)

// Summary describes a model. A number that its file does not state is 0.
type Summary struct {
	Cached
	Architecture string `json:"architecture"`
	Parameters   int64  `json:"parameters"`
	// Type is how most of the parameters are stored.
	Type      string `json:"type"`
	Layers    int    `json:"layers"`
	Width     int    `json:"width"`
	Heads     int    `json:"heads"`
	Context   int    `json:"context"`
	Tokenizer string `json:"tokenizer"`
	Tokens    int    `json:"tokens"`
	// CPUProblem says why the cpu engine cannot run the model. It is empty if it can.
	CPUProblem string `json:"cpu_problem,omitempty"`
}

// Inspect describes a model, and tries it on the cpu engine.
func Inspect(ctx context.Context, name string, progress io.Writer) (Summary, error) {
	return withFile(ctx, name, progress, func(s source, path string, file *gguf.File) (Summary, error) {
		summary := Summary{Cached: Cached{Name: s.label(), Path: path}}
		summary.readMetadata(file.Metadata)
		summary.readTensors(file.Tensors)
		m, err := openCPU(file, model.Limits{Context: 1})
		if err != nil {
			summary.CPUProblem = err.Error()
			return summary, nil //nolint:nilerr // it is a finding
		}
		return summary, m.Close()
	})
}

func (s *Summary) readMetadata(m gguf.Metadata) {
	s.Architecture, _ = m.String("general.architecture")
	s.Layers, _ = m.Int(s.Architecture + ".block_count")
	s.Width, _ = m.Int(s.Architecture + ".embedding_length")
	s.Heads, _ = m.Int(s.Architecture + ".attention.head_count")
	s.Context, _ = m.Int(s.Architecture + ".context_length")
	kind, _ := m.String(tokenizer.KeyModel)
	pre, _ := m.String(tokenizer.KeyPre)
	tokens, _ := m[tokenizer.KeyTokens].([]string)
	s.Tokenizer, s.Tokens = strings.TrimSuffix(kind+"/"+pre, "/"), len(tokens)
}

func (s *Summary) readTensors(tensors []gguf.Tensor) {
	byType := map[string]int64{}
	for _, t := range tensors {
		parameters := int64(t.Rows() * t.Shape[0])
		s.Parameters += parameters
		s.Bytes += int64(len(t.Data))
		if byType[t.Type.String()] += parameters; byType[t.Type.String()] > byType[s.Type] {
			s.Type = t.Type.String()
		}
	}
}
