package server

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"completer/internal/fault"
	"completer/internal/strategy"
	completerv1 "completer/proto/completer/v1"
)

// specFromProto returns nil for a request that spells out no strategy.
func specFromProto(message *completerv1.Strategy) (*strategy.Spec, error) {
	if message == nil {
		return nil, nil
	}
	spec := &strategy.Spec{
		Order: int(message.GetOrder()), TokenLimit: int(message.GetTokenLimit()), K: int(message.GetK()),
		P: message.P, C: message.C, Weight: message.Weight, Gamma: message.Gamma, Threshold: message.Threshold,
	}
	return spec, cmp.Or(
		setChoice(&spec.Granularity, message.GetGranularity()),
		setChoice(&spec.Smoothing, message.GetSmoothing()),
		setChoice(&spec.Mask, message.GetMask()),
		setChoice(&spec.Blend, message.GetBlend()),
		setChoice(&spec.Activation, message.GetActivation()),
		setChoice(&spec.Files, message.GetFiles()),
	)
}

// setChoice spells an enum's value as strategy does: MASK_MODEL_TOP_K is "model-top-k".
func setChoice[Choice ~string](choice *Choice, enum protoreflect.Enum) error {
	if enum.Number() == 0 {
		return nil
	}
	part := strings.ToLower(string(enum.Descriptor().Name()))
	value := enum.Descriptor().Values().ByNumber(enum.Number())
	if value == nil {
		return fault.Invalid("strategy."+part, "this server knows no value %d", enum.Number())
	}
	name := strings.TrimPrefix(strings.ToLower(string(value.Name())), part+"_")
	*choice = Choice(strings.ReplaceAll(name, "_", "-"))
	return nil
}
