# goreleaser release --snapshot --clean  builds every archive into dist/.
version: 2
project_name: completer
builds:
  - main: ./cmd/completer
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    # The toolchain records the tag, which --version prints.
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
archives:
  - files: [LICENSE, README.md, SECURITY.md, CONTRIBUTING.md, docs/*, examples/inventory/*]
    format_overrides:
      - goos: windows
        formats: [zip]
checksum:
  name_template: checksums.txt
# Nothing is published, so a checkout needs no remote.
release:
  disable: true
