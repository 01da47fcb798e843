package prompt

import (
	"path"
	"strings"
)

// commentMarks lists the file types whose line comments do not start with "#".
var commentMarks = map[string]string{
	"//": ".c .cc .cjs .cpp .cs .cts .cxx .dart .go .groovy .h .hpp .java .js .jsx .kt .kts .m .mjs .mts .php .proto " +
		".rs .scala .scss .sol .svelte .swift .ts .tsx .vue .zig ",
	"--": ".elm .hs .lua .sql ",
	";":  ".clj .el .lisp .scm ",
	"%":  ".erl .tex ",
}

// commentMark returns what starts a line comment in a file.
func commentMark(file string) string {
	if extension := strings.ToLower(path.Ext(file)); extension != "" {
		for mark, extensions := range commentMarks {
			if strings.Contains(extensions, extension+" ") {
				return mark
			}
		}
	}
	return "#"
}

// commented returns text with each line made a comment.
func commented(mark, text string) string {
	var out strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		out.WriteString(mark + " " + line + "\n")
	}
	return out.String()
}
