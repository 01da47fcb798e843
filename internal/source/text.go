// Package source reads a project's files. It decides which of them are worth indexing and safe to send, and turns
// their bytes into the one form of text that the rest of the service sees.
//
// It only ever reads, and opens no project file through a link. A walk reads each kept file once, never enters an
// ignored folder, and holds one file at a time. The functions are safe for concurrent use; a Folder is not.
package source

import (
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns a file's content as UTF-8 with LF line ends. A byte-order mark chooses between UTF-8 and UTF-16 and is
// dropped. Bytes that are not valid, such as Latin-1 accents, become U+FFFD.
func Text(content []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // Its decoders replace, never fail.
	text := strings.ToValidUTF8(string(decoded), "\uFFFD")
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// CleanPath returns the spelling of a path that keys its file: forward slashes, and no "./" or doubled slash. A path
// that names no file becomes empty. An absolute path stays absolute.
func CleanPath(name string) string {
	name = path.Clean(strings.ReplaceAll(name, `\`, "/"))
	if name == "." {
		return ""
	}
	return name
}
