# The plugins are those that tools/go.mod pins. `.ci/checks/proto.sh --write` installs and runs them.
version: v2
plugins:
  - local: protoc-gen-go
    out: proto
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: proto
    opt: paths=source_relative
