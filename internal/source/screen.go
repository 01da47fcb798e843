package source

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	// MaxFileBytes is the default size above which a file is left out. Larger ones are data or generated.
	MaxFileBytes = 4 << 20
	// MaxPathBytes keeps a path well inside what PostgreSQL can index.
	MaxPathBytes = 1024
)

// Skipped is a file or folder that was left out. A folder's path ends in a slash.
type Skipped struct {
	Path string `json:"path"`
	// Reason never quotes the content.
	Reason string `json:"reason"`
}

// Screen returns why a file should not be indexed, or "" if it should. The name is a clean path.
func Screen(name string, content []byte, maxBytes int64) string {
	for folder := path.Dir(name); folder != "." && folder != "/"; folder = path.Dir(folder) {
		if reason := screenName(path.Base(folder), true); reason != "" {
			return reason
		}
	}
	if reason := screenName(path.Base(name), false); reason != "" {
		return reason
	}
	if size := int64(len(content)); size > maxBytes {
		return tooLarge(size, maxBytes)
	}
	return screenText(Text(content))
}

// ValidPath reports whether a path can key a file.
func ValidPath(name string) bool {
	return name != "" && len(name) <= MaxPathBytes && utf8.ValidString(name) && !strings.ContainsAny(name, "\x00\\")
}

func tooLarge(size, limit int64) string {
	return fmt.Sprintf("too large: %d bytes is over the limit of %d (a server's --max-file-bytes)", size, limit)
}

const (
	reasonSecret   = "named like a file of secrets"
	reasonHistory  = "version control data"
	reasonMinified = "minified"
)

// names lists what is left out by name alone. A pattern is lower case, and may start or end with a star.
var names = []struct {
	reason         string
	folders, files bool
	patterns       []string
}{
	{reasonHistory, true, true, strings.Fields(".git .hg .svn .jj .bzr")},
	{reasonSecret, true, true, strings.Fields(".env* .ssh .gnupg .aws .kube .secrets")},
	{reasonSecret, false, true, strings.Fields(`
		*.env *.pem *.key *.p8 *.p12 *.pfx *.jks *.keystore *.ppk *.kdbx *.tfstate *.tfstate.backup *.tfvars
		id_rsa* id_dsa* id_ecdsa* id_ed25519* .netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials
		.dev.vars kubeconfig credentials credentials.json secrets.json secrets.toml secrets.yaml secrets.yml`)},
	{reasonMinified, false, true, strings.Fields("*.min.js *.min.mjs *.min.css *.js.map *.css.map")},
	// These are old copies of the file being edited, which would bring back names that it no longer has.
	{"an editor's backup", false, true, strings.Fields("*~ *# .#* *.swp *.swo *.orig *___jb_tmp___ *___jb_old___")},
}

func screenName(base string, isFolder bool) string {
	base = strings.ToLower(base)
	for _, kind := range names {
		if isFolder && !kind.folders || !isFolder && !kind.files {
			continue
		}
		for _, pattern := range kind.patterns {
			if matchName(pattern, base) {
				return kind.reason
			}
		}
	}
	return ""
}

func matchName(pattern, base string) bool {
	if suffix, ok := strings.CutPrefix(pattern, "*"); ok {
		return strings.HasSuffix(base, suffix)
	}
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		return strings.HasPrefix(base, prefix)
	}
	return base == pattern
}

// A file is minified if it is past minifiedBytes and its mean line is past minifiedLine. The mean spares code that
// has one long literal.
const (
	minifiedBytes = 2048
	minifiedLine  = 400
)

// ReasonBinary is what to say of a file for which IsBinary holds.
const ReasonBinary = "binary, or neither UTF-8 nor UTF-16 with a byte-order mark"

// IsBinary reports whether decoded content is no text at all.
func IsBinary(text string) bool { return strings.Contains(text, "\x00") }

func screenText(text string) string {
	switch {
	case IsBinary(text):
		return ReasonBinary
	case len(text) > minifiedBytes && len(text) > minifiedLine*(1+strings.Count(text, "\n")):
		return reasonMinified
	}
	for _, key := range keys {
		if at := key.find(text); at >= 0 {
			return fmt.Sprintf("holds %s on line %d", key.what, 1+strings.Count(text[:at], "\n"))
		}
	}
	return ""
}

// A key is a kind of credential with a fixed start. What must follow tells it from code that only mentions the start.
type key struct {
	what, start string
	rest        *regexp.Regexp
}

var keys = []key{
	{"a private key", "PRIVATE KEY", regexp.MustCompile(`^(?: BLOCK)? ?----(?s:.){0,200}?[A-Za-z0-9+/]{40}`)},
	{"a private key", "PuTTY-User-Key-File-", regexp.MustCompile(`^\d: \S+\nEncryption: `)},
	{"a private key", "AGE-SECRET-KEY-1", regexp.MustCompile(`^[A-Z0-9]{58}`)},
	{"an AWS key", "AKIA", regexp.MustCompile(`^[A-Z2-7]{16}\b`)},
	{"a GitHub token", "ghp_", regexp.MustCompile(`^[A-Za-z0-9]{36}\b`)},
	{"a GitHub token", "github_pat_", regexp.MustCompile(`^\w{82}\b`)},
	{"a GitLab token", "glpat-", regexp.MustCompile(`^[\w-]{20,}`)},
	{"a Slack token", "xox", regexp.MustCompile(`^[bp]-\d{10,}-[\w-]{24,}`)},
	{"a Stripe key", "k_live_", regexp.MustCompile(`^[A-Za-z0-9]{24,}`)},
	{"a Google API key", "AIza", regexp.MustCompile(`^[\w-]{35}\b`)},
	{"a Hugging Face token", "hf_", regexp.MustCompile(`^[A-Za-z]{34}\b`)},
	{"an API key", "sk-", regexp.MustCompile(`^(?:ant|proj)-[\w-]{80,}`)},
}

// keyWindow bounds the text that is matched after each start, which keeps the search linear.
const keyWindow = 512

// placeholder marks the keys that documentation shows.
var placeholder = regexp.MustCompile(`EXAMPLE|[xX]{8}|0{12}`)

// find returns the offset of the first such key in text, or -1.
func (k key) find(text string) int {
	for at := 0; ; {
		next := strings.Index(text[at:], k.start)
		if next < 0 {
			return -1
		}
		at += next + len(k.start)
		if rest := k.rest.FindString(text[at:min(len(text), at+keyWindow)]); rest != "" && !placeholder.MatchString(rest) {
			return at
		}
	}
}
