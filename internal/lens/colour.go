package lens

import (
	_ "embed"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"unicode/utf8"
)

//go:embed colour.html
var colourHTML string

var colourTemplates = template.Must(template.New("").Parse(colourHTML))

func render(name string, data any) (template.HTML, error) {
	var markup strings.Builder
	err := colourTemplates.ExecuteTemplate(&markup, name, data)
	return template.HTML(markup.String()), err
}

// swatch is text on a coloured background.
type swatch struct {
	Text, Colour, Title string
	Bold                bool
}

// shade goes from pale yellow at 0 to mid blue at 1. It darkens all the way, so it reads without colour vision, and
// black text stays legible on it.
func shade(x float64) string {
	mix := func(from, via, to float64) int {
		if x < 0.5 {
			return int(from + (via-from)*2*x)
		}
		return int(via + (to-via)*(2*x-1))
	}
	return fmt.Sprintf("#%02x%02x%02x", mix(255, 140, 92), mix(255, 215, 140), mix(204, 190, 225))
}

// heatmap has a column for each language, and a row for each layer, the last on top.
type heatmap struct {
	Title   string
	Columns []string
	Rows    [][]swatch
}

func (r *Results) heatmap(title string, pick func(Summary) Side) heatmap {
	m := heatmap{Title: title}
	for _, l := range r.Languages {
		m.Columns = append(m.Columns, l.Name)
	}
	for layer := r.Layers - 1; layer >= 0; layer-- {
		cells := []swatch{{Text: strconv.Itoa(layer + 1)}}
		for _, l := range r.Languages {
			side, cell := pick(l.Summary), swatch{Text: missing}
			if mean := side.NullHeads[layer]; mean.Defined() {
				cell = swatch{Text: tenths(mean) + " ± " + tenths(side.NullDeviation[layer]), Colour: shade(float64(mean) / float64(r.Heads))}
			}
			cells = append(cells, cell)
		}
		m.Rows = append(m.Rows, cells)
	}
	return m
}

type colouredSource struct {
	Legend []swatch
	Files  []excerpt
}

type excerpt struct {
	Language, Path string
	// Whole is false if the file goes on.
	Whole  bool
	Tokens []swatch
}

func (r *Results) colouredSource() colouredSource {
	var c colouredSource
	for d := range depth(r.Layers) {
		c.Legend = append(c.Legend, r.swatch(strconv.Itoa(int(d+1)), d+1))
	}
	c.Legend = append(c.Legend, r.swatch("never", never))
	for _, l := range r.Languages {
		c.Files = append(c.Files, r.excerpt(l.shown))
	}
	return c
}

func (r *Results) excerpt(f *file) excerpt {
	end := f.windows[min(excerptWindows, len(f.windows))-1].to
	e := excerpt{Language: f.language.Name, Path: f.path, Whole: end == len(f.tokens)}
	for i := range end {
		// A character that is split between tokens goes with the first of them.
		text := f.text[f.runeStart(f.offsets[i]):f.runeStart(f.offsets[i+1])]
		token, group := r.swatch(text, f.depths[i]), f.lexeme(i).Group
		token.Title, token.Bold = token.Title+", "+group.String(), group.Common()
		e.Tokens = append(e.Tokens, token)
	}
	return e
}

// runeStart returns the first offset from the given one that is not inside a character.
func (f *file) runeStart(offset int) int {
	for offset < len(f.text) && !utf8.RuneStart(f.text[offset]) {
		offset++
	}
	return offset
}

func (r *Results) swatch(text string, d depth) swatch {
	switch d {
	case unmeasured:
		return swatch{Text: text, Title: "context only"}
	case never:
		return swatch{Text: text, Title: "never", Colour: "#f6b8ae"}
	}
	return swatch{Text: text, Title: fmt.Sprint("layer ", d), Colour: shade(float64(d-1) / float64(max(r.Layers-1, 1)))}
}
