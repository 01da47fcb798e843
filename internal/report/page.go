// Package report writes tables and progress bars for a terminal, and HTML pages that need no other file, script or
// network.
//
// Every string is treated as text, so titles, cells and labels may come from a user's files. One goroutine builds a
// Page at a time.
package report

import (
	"bytes"
	_ "embed"
	"errors"
	"html/template"
	"io"
	"os"
	"strings"
)

//go:embed page.html
var pageHTML string

const pageStart = `<!doctype html>
<html lang="en" class="completer-report">
`

var pageTemplate = template.Must(template.New("page").Parse(pageStart + pageHTML))

// IsPage reports whether text is a written Page.
func IsPage(text string) bool { return strings.HasPrefix(text, pageStart) }

// Page is a title and a sequence of blocks. An error in a block is kept until the page is written.
type Page struct {
	title  string
	blocks []block
	err    error
}

// block has one field set.
type block struct {
	Heading, Text string
	Table         *Table
	Figures       []figure
	HTML          template.HTML
}

// NewPage returns an empty page.
func NewPage(title string) *Page { return &Page{title: title} }

// Heading starts a section, and lists it in the page's contents.
func (p *Page) Heading(text string) { p.blocks = append(p.blocks, block{Heading: text}) }

// Text adds a paragraph.
func (p *Page) Text(text string) { p.blocks = append(p.blocks, block{Text: text}) }

// Table adds a table.
func (p *Page) Table(table Table) { p.blocks = append(p.blocks, block{Table: &table}) }

// HTML adds markup, which should come from html/template.
func (p *Page) HTML(markup template.HTML) { p.blocks = append(p.blocks, block{HTML: markup}) }

// Charts adds charts side by side, as many to a row as fit.
func (p *Page) Charts(charts ...Chart) {
	var figures []figure
	for _, chart := range charts {
		drawn, err := chart.figure()
		figures, p.err = append(figures, drawn), errors.Join(p.err, err)
	}
	p.blocks = append(p.blocks, block{Figures: figures})
}

// Write writes the page.
func (p *Page) Write(w io.Writer) error {
	if p.err != nil {
		return p.err
	}
	return pageTemplate.Execute(w, map[string]any{"Title": p.title, "Blocks": p.blocks})
}

// WriteFile writes the page to a file that only its owner can read, since a report may quote private code.
func (p *Page) WriteFile(path string) error {
	var page bytes.Buffer
	if err := p.Write(&page); err != nil {
		return err
	}
	return os.WriteFile(path, page.Bytes(), 0o600)
}
