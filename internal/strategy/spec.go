package strategy

// Spec spells out a strategy's parts.
type Spec struct{}
