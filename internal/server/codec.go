package server

import (
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxMendDepth is deeper than any string of the API.
const maxMendDepth = 4

// lenientCodec is the protobuf codec, but accepts strings that are not UTF-8. A plugin that cuts a buffer inside a
// character, or sends a Latin-1 file as it is, would otherwise get INTERNAL before any of our code runs.
type lenientCodec struct {
	encoding.CodecV2
}

func newLenientCodec() lenientCodec {
	return lenientCodec{encoding.GetCodecV2(grpcproto.Name)}
}

func (c lenientCodec) Unmarshal(data mem.BufferSlice, value any) error {
	err := c.CodecV2.Unmarshal(data, value)
	if message, ok := value.(proto.Message); ok && err != nil {
		return proto.Unmarshal(mendStrings(data.Materialize(), message.ProtoReflect().Descriptor(), maxMendDepth), message)
	}
	return err
}

// mendStrings returns an encoded message with valid text in its strings. It leaves any other fault as it is.
func mendStrings(wire []byte, message protoreflect.MessageDescriptor, depth int) []byte {
	mended := make([]byte, 0, len(wire))
	for len(wire) > 0 {
		number, kind, size := protowire.ConsumeField(wire)
		if size < 0 {
			break
		}
		if field := message.Fields().ByNumber(number); field != nil && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(wire)
			value, _ := protowire.ConsumeBytes(wire[tagSize:])
			mended = protowire.AppendBytes(append(mended, wire[:tagSize]...), mendValue(value, field, depth))
		} else {
			mended = append(mended, wire[:size]...)
		}
		wire = wire[size:]
	}
	return append(mended, wire...)
}

func mendValue(value []byte, field protoreflect.FieldDescriptor, depth int) []byte {
	switch {
	case field.Kind() == protoreflect.StringKind:
		return []byte(validText(string(value)))
	case field.Kind() == protoreflect.MessageKind && depth > 0:
		return mendStrings(value, field.Message(), depth-1)
	}
	return value
}
