package convert

import (
	"encoding/json"
	"strings"

	"completer/internal/model/tokenizer"
)

// These are the schemas of the files in which Hugging Face defines a tokenizer.

// definition is tokenizer.json.
type definition struct {
	Added         []addedToken `json:"added_tokens"`
	Normalizer    step         `json:"normalizer"`
	PreTokenizer  step         `json:"pre_tokenizer"`
	PostProcessor step         `json:"post_processor"`
	Model         struct {
		Type       string         `json:"type"`
		Vocabulary map[string]int `json:"vocab"`
		Merges     []merge        `json:"merges"`
		WholeWords bool           `json:"ignore_merges"`
		Prefix     string         `json:"continuing_subword_prefix"`
		Suffix     string         `json:"end_of_word_suffix"`
	} `json:"model"`

	settings settings
	// pre names the pre-tokenizer when the definition comes from the older files, which do not describe it.
	pre string
}

type addedToken struct {
	ID          int    `json:"id"`
	Content     string `json:"content"`
	Special     bool   `json:"special"`
	StripsLeft  bool   `json:"lstrip"`
	StripsRight bool   `json:"rstrip"`
	SingleWord  bool   `json:"single_word"`
}

// settings is tokenizer_config.json, of which special_tokens_map.json is a part.
type settings struct {
	Start       spelling           `json:"bos_token"`
	End         spelling           `json:"eos_token"`
	Unknown     spelling           `json:"unk_token"`
	Additional  []spelling         `json:"additional_special_tokens"`
	Added       map[int]addedToken `json:"added_tokens_decoder"`
	AddStart    bool               `json:"add_bos_token"`
	PrefixSpace bool               `json:"add_prefix_space"`
}

func (s settings) special() []spelling {
	return append([]spelling{s.Start, s.End, s.Unknown}, s.Additional...)
}

// spelling is a token's text, written as a string or as an addedToken.
type spelling string

func (s *spelling) UnmarshalJSON(data []byte) error {
	var token addedToken
	if json.Unmarshal(data, &token) == nil {
		*s = spelling(token.Content)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// merge is two tokens with a space between, written so or as a list.
type merge string

func (m *merge) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(m))
	}
	var parts []string
	err := json.Unmarshal(data, &parts)
	*m = merge(strings.Join(parts, " "))
	return err
}

// step is a normaliser, a pre-tokenizer or a post-processor, or a sequence of them.
type step struct {
	Type          string `json:"type"`
	Normalizers   []step `json:"normalizers"`
	PreTokenizers []step `json:"pretokenizers"`
	Processors    []step `json:"processors"`

	PrefixSpace bool                   `json:"add_prefix_space"`
	UseRegex    *bool                  `json:"use_regex"`
	LoneDigits  bool                   `json:"individual_digits"`
	Pattern     struct{ Regex string } `json:"pattern"`
	Behavior    string                 `json:"behavior"`
	Invert      bool                   `json:"invert"`
	Template    []struct {
		SpecialToken struct{ ID string }
	} `json:"single"`
}

// names spells out a step, with every option that changes its effect.
func (s step) names() (names []string) {
	switch {
	case s.Type == "" || s.Type == "Sequence":
		for _, part := range append(s.Normalizers, s.PreTokenizers...) {
			names = append(names, part.names()...)
		}
		return names
	case s.PrefixSpace:
		return []string{"PrefixSpace", s.Type}
	case s.Type == "ByteLevel" && (s.UseRegex == nil || *s.UseRegex):
		return []string{"Split(" + tokenizer.GPT2Pattern + ")", s.Type}
	case s.Type == "Split" && s.Behavior == "Isolated" && !s.Invert:
		return []string{"Split(" + s.Pattern.Regex + ")"}
	case s.Type == "Digits" && !s.LoneDigits:
		return []string{"DigitRuns"}
	}
	return []string{s.Type}
}

// start returns the token that a post-processor puts before a text, if any.
func (s step) start() string {
	for _, part := range s.Processors {
		if start := part.start(); start != "" {
			return start
		}
	}
	if len(s.Template) == 0 {
		return ""
	}
	return s.Template[0].SpecialToken.ID
}
