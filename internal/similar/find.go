package similar

import (
	"cmp"
	"slices"

	"completer/internal/ngram"
)

const (
	// A seed is a point in the context whose places in the index are looked up.
	maxSeeds, placesPerSeed = 32, 8
	// regionTokens is the width of the stretches of a file that collect the seeds' votes.
	regionTokens = 128
	// closenessBonus is the share by which a file in the same folder is preferred.
	closenessBonus = 0.1
)

// Hit is a line of a file.
type Hit struct {
	Path string
	// Tokens is the file in canonical form, or enough of its start.
	Tokens []int32
	// Pos is where the line starts, and Score how similar the code before it is to the context.
	Pos   int
	Score float32
}

// Find reads at most limit regions of the other files, and returns the best line of each, best first. Near the
// start of a file, it adds the openings of a few others.
func (s *Search) Find(limit int) []Hit {
	hits := s.openings()
	var lines []Line
	regions := s.vote()
	for _, r := range regions[:min(limit, len(regions))] {
		from := r.index * regionTokens
		lines = s.Scan(lines[:0], r.tokens, from-regionTokens/2, min(len(r.tokens)-1, from+regionTokens*3/2))
		if len(lines) > 0 {
			best := slices.MaxFunc(lines, func(a, b Line) int { return cmp.Compare(a.Score(), b.Score()) })
			hits = append(hits, Hit{r.path, r.tokens, best.Pos, best.Score() * (1 + closenessBonus*Closeness(s.path, r.path))})
		}
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	return hits
}

type regionKey struct {
	path  string
	index int
}

type region struct {
	regionKey
	tokens []int32
	votes  float32
}

// vote returns the regions that the seeds point to, best first. A seed that lies n tokens before the context's end
// votes for the point n tokens after each of its places, so the seeds of one similar passage agree.
func (s *Search) vote() []region {
	var regions []region
	var places []ngram.Place
	numbers := map[regionKey]int{}
	for _, end := range s.seeds() {
		age := len(s.context) - end
		places = s.others.Match(s.context[max(0, end-ngram.MaxMatch):end]).Places(places[:0], ngram.Project, placesPerSeed)
		for _, place := range places {
			key := regionKey{place.Path, min(place.At+age, len(place.Tokens)) / regionTokens}
			if _, ok := numbers[key]; !ok {
				numbers[key], regions = len(regions), append(regions, region{regionKey: key, tokens: place.Tokens})
			}
			regions[numbers[key]].votes += farWeights[age] * s.surprise(s.context[end-place.Match:end])
		}
	}
	slices.SortStableFunc(regions, func(a, b region) int { return cmp.Compare(b.votes, a.votes) })
	return regions
}

// seeds returns the context's end, and the nearest ends of its names that are not common.
func (s *Search) seeds() []int {
	const common = 0.3
	ends, entries := []int{len(s.context)}, s.lexicon.Entries
	for end := len(s.context) - 1; end > max(0, len(s.context)-ContextTokens) && len(ends) < maxSeeds; end-- {
		last, next := s.context[end-1], s.context[end]
		if entries[last].Is(Name) && !entries[next].Is(Joins) && s.Rarity(last) > common {
			ends = append(ends, end)
		}
	}
	return ends
}

// surprise says, from 0 to 1, how unlikely a match of these tokens is to be chance.
func (s *Search) surprise(match []int32) (sum float32) {
	const enough = 3
	for _, token := range match {
		sum += s.Rarity(token)
	}
	return min(sum/enough, 1)
}

// Closeness is 1 for paths in one folder, and falls towards 0 with each step between their folders.
func Closeness(a, b string) float32 { return 1 / float32(1+ngram.FolderDistance(a, b)) }
