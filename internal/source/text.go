// Package source reads a project's files. It decides which of them are worth indexing and safe to send, and turns
// their bytes into the one form of text that the rest of the service sees.
//
// It only ever reads, and opens no project file through a link. A walk reads each kept file once, never enters an
// ignored folder, and holds one file at a time. The functions are safe for concurrent use; a Folder is not.
package source

import (
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte-order mark, which chooses between UTF-8 and UTF-16. It changes nothing else.
func Decode(content []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // Its decoders replace, never fail.
	return string(decoded)
}

// Text decodes content, and gives it LF line ends. Bytes that are not valid, such as Latin-1 accents, become U+FFFD.
func Text(content []byte) string {
	text := Decode(content)
	if !utf8.ValidString(text) { // Checking is several times faster than mending nothing.
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return withLineFeeds(text)
}

func withLineFeeds(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// Lines is the Text of a whole file, with a break after the last line. An index would not otherwise learn that it ends.
func Lines(content []byte) string {
	text := Text(content)
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// Garbled says where Text first loses a character of content, or returns "".
func Garbled(content []byte) string {
	if utf8.Valid(content) {
		return ""
	}
	for i, line := range strings.Split(withLineFeeds(Decode(content)), "\n") {
		if !utf8.ValidString(line) {
			return fmt.Sprintf("line %d is not UTF-8; save the file as UTF-8", i+1)
		}
	}
	return ""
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
