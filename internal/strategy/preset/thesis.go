package preset

import "completer/internal/strategy"

// thesis lists the settings that van Dam's thesis reports. Their numbers are the defaults of strategy.Spec.
var thesis = []entry{
	{"tic", "Targeted identifier completion, the thesis's best: the n-gram's top 19 tokens, blended at 0.5.",
		strategy.Spec{Granularity: strategy.Identifiers, Mask: strategy.NgramTopK, Blend: strategy.Fixed}},

	{"all-fixed", "A trigram of all tokens, blended at 0.4.",
		strategy.Spec{Blend: strategy.Fixed}},
	{"all-dynamic", "A trigram of all tokens, weighted by its context's count with gamma 71.",
		strategy.Spec{Blend: strategy.Dynamic}},
	{"all-katz", "all-fixed with Katz's back-off.",
		strategy.Spec{Smoothing: strategy.Katz, Blend: strategy.Fixed}},
	{"all-kneser-ney", "all-fixed with Kneser-Ney smoothing.",
		strategy.Spec{Smoothing: strategy.KneserNey, Blend: strategy.Fixed}},
	{"all-stupid-backoff", "all-fixed with stupid back-off.",
		strategy.Spec{Smoothing: strategy.StupidBackoff, Blend: strategy.Fixed}},
	{"all-witten-bell", "all-fixed with Witten-Bell smoothing.",
		strategy.Spec{Smoothing: strategy.WittenBell, Blend: strategy.Fixed}},
	{"all-simple-backoff", "all-fixed with simple back-off.",
		strategy.Spec{Smoothing: strategy.SimpleBackoff, Blend: strategy.Fixed}},

	{"identifiers-fixed", "A trigram of identifiers, blended at 0.5.",
		strategy.Spec{Granularity: strategy.Identifiers, Blend: strategy.Fixed}},
	{"identifiers-dynamic", "A trigram of identifiers, weighted by its context's count with gamma 51.",
		strategy.Spec{Granularity: strategy.Identifiers, Blend: strategy.Dynamic}},
	{"invocations-fixed", "A trigram of function invocations, blended at 0.5.",
		strategy.Spec{Granularity: strategy.Invocations, Blend: strategy.Fixed}},
	{"invocations-dynamic", "A trigram of function invocations, weighted by its context's count with gamma 51.",
		strategy.Spec{Granularity: strategy.Invocations, Blend: strategy.Dynamic}},

	{"ngram-top-k", "In identifiers, the model ranks the n-gram's top 19 tokens.",
		strategy.Spec{Granularity: strategy.Identifiers, Mask: strategy.NgramTopK}},
	{"ngram-top-p", "In identifiers, the model ranks the tokens that hold 0.9 of the n-gram's mass.",
		strategy.Spec{Granularity: strategy.Identifiers, Mask: strategy.NgramTopP}},
	{"ngram-top-p-fixed", "ngram-top-p, blended at 0.5.",
		strategy.Spec{Granularity: strategy.Identifiers, Mask: strategy.NgramTopP, Blend: strategy.Fixed}},
	{"model-top-k", "In identifiers, the n-gram ranks the model's top 19 tokens.",
		strategy.Spec{Granularity: strategy.Identifiers, Mask: strategy.ModelTopK}},
	{"model-top-p", "In identifiers, the n-gram ranks the tokens that hold 0.9 of the model's mass.",
		strategy.Spec{Granularity: strategy.Identifiers, Mask: strategy.ModelTopP}},
	{"model-ties", "In identifiers, the n-gram ranks the model's best tokens while each is above 0.7 of the one before.",
		strategy.Spec{Granularity: strategy.Identifiers, Mask: strategy.ModelTies}},

	{"if-top-probability", "ngram-top-k, if the model's top probability is under 0.5.",
		strategy.Spec{Granularity: strategy.Identifiers, Mask: strategy.NgramTopK, Activation: strategy.TopProbability}},
	{"if-top-margin", "ngram-top-k, if the model's top two differ by under 0.5.",
		strategy.Spec{Granularity: strategy.Identifiers, Mask: strategy.NgramTopK, Activation: strategy.TopMargin}},
	{"if-context-count", "ngram-top-k, if the context occurs in the project.",
		strategy.Spec{Granularity: strategy.Identifiers, Mask: strategy.NgramTopK, Activation: strategy.ContextCount}},
}
