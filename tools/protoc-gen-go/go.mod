// Each tool has a module of its own, so that it is built with the dependencies that its makers tested.
module completer/tools/protoc-gen-go

go 1.26.0

tool google.golang.org/protobuf/cmd/protoc-gen-go

require google.golang.org/protobuf v1.36.12 // indirect
