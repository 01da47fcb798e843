package editor

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"completer/internal/fault"
	"completer/internal/source"
)

// object is a JSON object in an answer.
type object = map[string]any

// readJSON decodes a body, ignoring unknown fields. One sent from a file may have a byte order mark.
func readJSON(r *http.Request, body any) error {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	err = json.Unmarshal([]byte(source.Text(data)), body)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fault.Invalid(wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], "it cannot be a JSON %s", wrong.Value)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fault.Invalid("body", "it is not valid JSON at byte %d", syntax.Offset)
	}
	if err != nil {
		return fault.Invalid("body", "it is not a JSON object")
	}
	return nil
}

// writeJSON answers with one compact line, which llama.vim needs.
func writeJSON(w http.ResponseWriter, answer any) error {
	data, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(data) // Writing fails only if the caller has left.
	return nil
}

// texts is a field that holds one string or a list of them.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]string)(t))
	}
	*t = texts{""}
	return json.Unmarshal(data, &(*t)[0])
}
