// Package ngram indexes a project's tokens.
package ngram

// Index is one immutable generation of a project.
type Index struct{}
