package completion

import (
	"slices"
	"strings"
)

const (
	// blockLineOdds is the least probability of a further line of a block.
	blockLineOdds = 0.02
	// overrunOdds is the chance that a suggestion is right although it never meets the word right after the cursor.
	overrunOdds = 0.01
)

// calibrate turns the product of the chosen tokens' probabilities into a confidence.
func (j *job) calibrate(odds float64) float64 {
	if j.preset.Calibrate == nil {
		return odds
	}
	return j.preset.Calibrate(odds)
}

// doubt ends a hypothesis that has become too unlikely, and holds back what a later doubt could take away.
func (r *run) doubt(h *hypothesis) {
	r.dropUnlikelyLine(h)
	if r.ending.overruns(h.finish) {
		h.score, h.odds = h.score*overrunOdds, h.odds*overrunOdds
	}
	r.keepConfidentStart(h)
}

// dropUnlikelyLine ends a block before the line in the making. The lines above it may have been streamed, and stay.
func (r *run) dropUnlikelyLine(h *hypothesis) {
	text := r.text(h)
	above := trimEnd(text[:max(0, strings.LastIndexByte(text, '\n'))])
	if above == "" || h.finish != 0 && len(trimEnd(text[:h.keep])) <= len(above) {
		return
	}
	if odds := h.oddsOf(len(above) + 1); h.odds < blockLineOdds*odds {
		h.keep, _ = r.ending.judge(above, FinishConfidence)
		h.finish, h.odds = FinishConfidence, odds
	}
}

// keepConfidentStart keeps no more of the text than reaches h's floor, and ends h once nothing longer can.
func (r *run) keepConfidentStart(h *hypothesis) {
	switch confident := r.calibrate(h.odds) >= h.floor; {
	case h.floor == 0, confident && h.finish != 0:
		return
	case confident:
		h.keep = r.confidentStart(h)
		return
	case h.finish == 0:
		h.keep, _ = r.ending.judge(r.text(h), FinishConfidence)
	}
	h.keep = r.confidentStart(h)
	h.finish, h.odds = FinishConfidence, h.oddsOf(h.keep)
	if h.keep == 0 {
		h.score = 0 // It gave up early, and must not beat the others of a search by being short.
	}
}

// confidentStart returns the length of the longest start that reaches h's floor.
func (r *run) confidentStart(h *hypothesis) int {
	for _, start := range slices.Backward(r.starts(h)) {
		if start.Confidence >= h.floor {
			return start.Bytes
		}
	}
	return 0
}

// oddsOf returns the probability that the first n bytes of the text are right.
func (h *hypothesis) oddsOf(n int) float64 {
	for _, mark := range h.marks {
		if mark.bytes >= n {
			return mark.odds
		}
	}
	return h.odds
}

// starts returns the starts of the kept text that end at a sensible boundary.
func (r *run) starts(h *hypothesis) []Start {
	var starts []Start
	for _, end := range r.ending.boundaries(r.text(h)) {
		if end <= h.keep {
			starts = append(starts, Start{Bytes: end, Confidence: r.calibrate(h.oddsOf(end))})
		}
	}
	return starts
}
