package ngram

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Resolve returns the stored path that name, which has forward slashes, stands for: name itself; else the longest
// stored path that it ends with, as an absolute path does; else the only stored path that ends with it.
func (x *Index) Resolve(name string) (string, bool) {
	for rest, more := name, name != ""; more; _, rest, more = strings.Cut(rest, "/") {
		if _, f := x.find(rest); f != nil {
			return rest, true
		}
	}
	found, ending := "", "/"+name
	for file := range x.Files() {
		if strings.HasSuffix(file.Path, ending) {
			if found != "" {
				return "", false
			}
			found = file.Path
		}
	}
	return found, found != ""
}

const (
	// Identify looks up probes stretches of a text, each of probeLength canonical tokens.
	probes      = 16
	probeLength = 12
	// A stretch with this many occurrences is boilerplate, and says nothing about the file.
	boilerplate = 8
)

// Identify returns the stored file that text was taken from, though some of it may since have been edited. That is the
// one file that holds the most of a sample of its stretches, if it holds at least half of those that are not
// boilerplate, and at least two. The cost does not grow with the project.
func (x *Index) Identify(text []int32) (string, bool) {
	canonical := x.vocabulary.AppendCanonical(nil, text)
	view, votes, voters := x.View("", nil), map[string]int{}, 0
	var places []Place
	for end := probeLength; end <= len(canonical); end += max(len(canonical)/probes, probeLength/2) {
		places = view.Match(canonical[end-probeLength:end]).Places(places[:0], Project, boilerplate)
		holders := map[string]bool{}
		places = slices.DeleteFunc(places, func(p Place) bool { return p.Match < probeLength })
		if len(places) == boilerplate {
			continue
		}
		voters++
		for _, place := range places {
			if !holders[place.Path] {
				holders[place.Path] = true
				votes[place.Path]++
			}
		}
	}
	return winner(votes, max(2, (voters+1)/2))
}

// winner returns the one key with the most votes, if it has enough.
func winner(votes map[string]int, enough int) (best string, ok bool) {
	most := enough - 1
	for key, n := range votes {
		if n > most {
			best, most, ok = key, n, true
		} else if n == most {
			best, ok = "", false
		}
	}
	return best, ok
}

// Nearby chooses files by their nearness to one.
type Nearby struct {
	// Path is the current file, which is left out.
	Path string
	// SameFolder leaves out the files of every other folder.
	SameFolder bool
	// Tokens is the most tokens to take. The last file is cut short to fit.
	Tokens int
}

type neighbourhood struct {
	Nearby
	index *Index
}

// Near returns an index of the files that are the fewest folders away, and among those, first by path. Building it
// takes time in proportion to their tokens. The generation keeps the latest.
func (x *Index) Near(n Nearby) *Index {
	if latest := x.near.Load(); latest != nil && latest.Nearby == n {
		return latest.index
	}
	var files []File
	room := n.Tokens
	for _, file := range x.byDistance(n) {
		if room == 0 {
			break
		}
		file.Tokens = file.Tokens[:min(len(file.Tokens), room)]
		files, room = append(files, file.File), room-len(file.Tokens)
	}
	near := x.Empty().Update(files, nil)
	x.near.Store(&neighbourhood{n, near})
	return near
}

type neighbour struct {
	File
	distance int
}

func (x *Index) byDistance(n Nearby) (files []neighbour) {
	for file := range x.Files() {
		if distance := FolderDistance(n.Path, file.Path); file.Path != n.Path && (distance == 0 || !n.SameFolder) {
			files = append(files, neighbour{file, distance})
		}
	}
	slices.SortStableFunc(files, func(a, b neighbour) int { return cmp.Compare(a.distance, b.distance) })
	return files
}

// FolderDistance counts the steps up and down the tree from one file's folder to another's.
func FolderDistance(from, to string) int {
	from, _ = path.Split(from)
	to, _ = path.Split(to)
	up := 0
	for ; !strings.HasPrefix(to, from); up++ {
		from, _ = path.Split(from[:len(from)-1])
	}
	return up + strings.Count(to[len(from):], "/")
}
