package source

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func utf16(t testing.TB, order unicode.Endianness, text string) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestText(t *testing.T) {
	const plain = "λ = '🙂'\n\nx = 1\n"
	crlf := strings.ReplaceAll(plain, "\n", "\r\n")
	for name, c := range map[string]struct{ content, want string }{
		"plain":     {plain, plain},
		"CRLF":      {crlf, plain},
		"CR":        {strings.ReplaceAll(plain, "\n", "\r"), plain},
		"BOM":       {"\uFEFF" + crlf, plain},
		"UTF-16 LE": {utf16(t, unicode.LittleEndian, crlf), plain},
		"UTF-16 BE": {utf16(t, unicode.BigEndian, plain), plain},
		"Latin-1":   {"# caf\xe9\nx\n", "# caf\uFFFD\nx\n"},
		"one byte":  {"x", "x"},
		"only BOM":  {"\uFEFF", ""},
		"empty":     {"", ""},
	} {
		if got := Text([]byte(c.content)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestGarbledNamesTheLine(t *testing.T) {
	for content, want := range map[string]string{
		"café\n":                            "",
		utf16(t, unicode.BigEndian, "café"): "",
		"a\r\nb\rcaf\xe9\n\xe9":             "line 3 is not UTF-8; save the file as UTF-8",
	} {
		if got := Garbled([]byte(content)); got != want {
			t.Errorf("%q: got %q, want %q", content, got, want)
		}
	}
}

func TestCleanPath(t *testing.T) {
	for name, want := range map[string]string{
		`pkg\a.py`: "pkg/a.py", "./pkg//a.py": "pkg/a.py", `.\pkg\x\..\a.py`: "pkg/a.py", "/src/a.py": "/src/a.py", "": "", "./": "",
	} {
		if got := CleanPath(name); got != want {
			t.Errorf("CleanPath(%q) = %q, want %q", name, got, want)
		}
	}
}

func privateKey(t *testing.T) string {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func TestScreen(t *testing.T) {
	const limit = 100_000
	key := privateKey(t)
	for _, c := range []struct{ name, content, want string }{
		{"a.py", "x = 1\n", ""},
		{"empty.py", "", ""},
		{"latin.py", "# caf\xe9\n", ""},
		{"wide.py", utf16(t, unicode.LittleEndian, "x = 1\n"), ""},
		{"old-mac.py", strings.Repeat("x = 1\r", 1000), ""},
		{"literal.py", strings.Repeat("x = 1\n", 100) + strings.Repeat("a", 20_000), ""},
		{"at-limit.py", strings.Repeat("x\n", limit/2), ""},
		{"credentials/tls.go", "package credentials\n", ""},
		{"environment.py", "x\n", ""},
		{"parser.py", `if line == "-----BEGIN RSA PRIVATE KEY-----": parse(line)`, ""},
		{"docs.md", "AKIA" + "IOSFODNN7EXAMPLE", ""},

		{"past-limit.py", strings.Repeat("x\n", limit/2) + "x", "too large: 100001 bytes is over the limit of 100000"},
		{"logo.png", "\x89PNG\r\n\x1a\n\x00\x00", "binary"},
		{"bundle.js", strings.Repeat("a=b;", 1000), "minified"},
		{"lib.min.js", "a\n", "minified"},
		{"a.py~", "x\n", "backup"},
		{".env", "A=1", "secrets"},
		{"deep/er/.ENV.local", "A=1", "secrets"},
		{".envs/prod/django", "A=1", "secrets"},
		{"/home/u/.ssh/config", "Host x", "secrets"},
		{"deploy/prod.env", "A=1", "secrets"},
		{"tls/server.key", "x", "secrets"},
		{"notes.txt", "\n\n" + key, "a private key on line 3"},
		{"wide.txt", utf16(t, unicode.LittleEndian, key), "a private key"},
		{"account.json", fmt.Sprintf(`{"private_key": %q}`, key), "a private key"},
		{"settings.py", "KEY = 'AKIA" + strings.Repeat("Q2", 8) + "'", "an AWS key on line 1"},
		{"ci.sh", "T=ghp_" + strings.Repeat("a1B", 12), "a GitHub token"},
	} {
		got := Screen(c.name, []byte(c.content), limit)
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// project makes a folder of files, in a home where git has no settings.
func project(t *testing.T, files map[string]string) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(home, ".config"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir := t.TempDir()
	write(t, dir, files)
	return dir
}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		must(t, os.WriteFile(name, []byte(content), 0o644))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func walked(t *testing.T, dir string) (paths []string, reasons map[string]string) {
	t.Helper()
	files, skipped, err := Walk(dir)
	must(t, err)
	for _, file := range files {
		if !IsIgnoreFile(filepath.Base(file.Path)) {
			paths = append(paths, file.Path)
		}
	}
	reasons = map[string]string{}
	for _, s := range skipped {
		reasons[s.Path] = s.Reason
	}
	return paths, reasons
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWalkSaysWhatItSkipped(t *testing.T) {
	outside := project(t, map[string]string{"private.py": "x"})
	dir := project(t, map[string]string{
		".gitignore": "\uFEFFbuild/\r\n*.log\r\ngenerated.py\r\n", ".completerignore": "docs\n!generated.py\n!.env\n",
		".git/info/exclude": "mine.py\n", "pkg/.gitignore": "!keep.log\n!docs\n",
		"a.py": "", "generated.py": "", "mine.py": "", "build/out.py": "", "x.log": "", ".env": "",
		"pkg/keep.log": "", "pkg/docs/a.md": "", "pkg/blob": "\x00", "huge.csv": strings.Repeat("1\n", MaxFileBytes),
	})
	must(t, os.Symlink(outside, filepath.Join(dir, "out")))
	must(t, os.Symlink(filepath.Join(outside, "private.py"), filepath.Join(dir, "out.py")))
	must(t, os.Symlink(".env", filepath.Join(dir, "alias")))
	paths, reasons := walked(t, dir)
	equal(t, paths, []string{"a.py", "generated.py", "pkg/keep.log"})
	equal(t, reasons, map[string]string{
		".git/": reasonHistory, ".env": reasonSecret, "alias": "a link", "out": "a link", "out.py": "a link",
		"build/": "ignored by .gitignore", "x.log": "ignored by .gitignore", "mine.py": "ignored by .git/info/exclude",
		"pkg/docs/": "ignored by .completerignore", "pkg/blob": "binary, or neither UTF-8 nor UTF-16 with a byte-order mark",
		"huge.csv": tooLarge(2*MaxFileBytes, MaxFileBytes),
	})
}

func TestWalkInheritsFromTheRepository(t *testing.T) {
	dir := project(t, map[string]string{
		".gitignore": "*.py\n", // Outside the repository.

		"main/.git/info/exclude": "mine.py\n", "main/.git/worktrees/tree/commondir": "../..\n",
		"tree/.git": "gitdir: ../main/.git/worktrees/tree\n", "tree/.gitignore": "/app/src/local.py\nvendor/\n*.secret\n",
		"tree/app/src/a.py": "", "tree/app/src/local.py": "", "tree/app/src/mine.py": "", "tree/app/src/users.py": "",
		"tree/vendor/lib/a.py": "", "tree/vendor/lib/a.secret": "",
	})
	write(t, os.Getenv("XDG_CONFIG_HOME"), map[string]string{"git/ignore": "users.py\n"})
	paths, reasons := walked(t, filepath.Join(dir, "tree/app/src"))
	equal(t, paths, []string{"a.py"})
	equal(t, reasons["local.py"], "ignored by ../../.gitignore")

	paths, _ = walked(t, filepath.Join(dir, "tree/vendor/lib"))
	equal(t, paths, []string{"a.py"})
}

func TestWalkReadsANamedFolderThatItsRepositoryIgnores(t *testing.T) {
	dir := project(t, map[string]string{".git/HEAD": "", ".gitignore": "*\n", "src/shop/a.py": ""})
	paths, _ := walked(t, filepath.Join(dir, "src/shop"))
	equal(t, paths, []string{"a.py"})
}

func TestWalkOfAScope(t *testing.T) {
	dir := project(t, map[string]string{".gitignore": "out\n", "a/b/1": "", "a/b/2": "", "a/c/3": "", "a/4": "", "out/5": "", "6": ""})
	folder, err := NewFolder(dir, MaxFileBytes)
	must(t, err)
	var files, folders []string
	_, err = folder.Walk(Scope{"a/b/1": true, "a/c": true, "out/5": true, "gone": true}, Visitor{
		File:   func(file File) error { files = append(files, file.Path); return nil },
		Folder: func(name string) error { folders = append(folders, name); return nil },
	})
	must(t, err)
	equal(t, files, []string{"a/b/1", "a/c/3"})
	equal(t, folders, []string{"a/c"})
}

func TestWalkRefusesWhatIsNotAFolder(t *testing.T) {
	dir := project(t, map[string]string{"a.py": ""})
	for name, want := range map[string]string{"a.py": "is a file", "missing": "missing"} {
		if _, _, err := Walk(filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	out, err := exec.Command("git", append([]string{"-C", dir}, args...)...).Output()
	must(t, err)
	return string(out)
}

func TestWalkFollowsGitSettings(t *testing.T) {
	dir := project(t, map[string]string{"a.py": "", "Notes.TXT": ""})
	write(t, os.Getenv("HOME"), map[string]string{"rules": "notes.txt\n"})
	git(t, dir, "init", "-q")
	git(t, dir, "config", "--global", "core.excludesFile", "~/rules")
	git(t, dir, "config", "core.ignoreCase", "true")
	paths, _ := walked(t, dir)
	equal(t, paths, []string{"a.py"})
}

func randomRules(random *rand.Rand) string {
	parts := []string{
		"a", "b", "*", "*", "**", "**", "*.c", "x.c", "?", "[ab]", "[!a]", "[^a]*", "[a-c].c", "[[:digit:]]", "**c",
		"{a,b}", `\#x`, `\!`, `s\ `, "s ", "[", `\a`,
	}
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var text strings.Builder
	for range random.IntN(4) {
		text.WriteString(pick("", "", "", "!", "!", "#") + pick("", "", "/") + pick(parts...))
		for range random.IntN(5) / 2 {
			text.WriteString("/" + pick(parts...))
		}
		text.WriteString(pick("", "", "/") + pick("\n", "\r\n", "  \n"))
	}
	return text.String()
}

func TestWalkAgreesWithGit(t *testing.T) {
	files := map[string]string{}
	for _, folder := range []string{"", "a/", "b/", "a/a/", "a/b/", "a/b/a/"} {
		for _, name := range []string{"x.c", "b.c", "1", "{a,b}", "#x", "!", "s ", "s"} {
			files[folder+name] = ""
		}
	}
	dir := project(t, files)
	git(t, dir, "init", "-q")
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		rules := map[string]string{}
		for _, name := range []string{".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"} {
			rules[name] = randomRules(random)
		}
		write(t, dir, rules)
		want := strings.Split(git(t, dir, "ls-files", "-z", "--others", "--exclude-standard"), "\x00")
		want = slices.DeleteFunc(want, func(name string) bool { return name == "" || IsIgnoreFile(filepath.Base(name)) })
		slices.Sort(want)
		if got, _ := walked(t, dir); !slices.Equal(got, want) {
			t.Fatalf("with %q (-git +ours):\n%s", rules, cmp.Diff(want, got))
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add("a/**\n![a-c]*\\ \n", "a/b")
	f.Fuzz(func(t *testing.T, text, name string) {
		rs := rules{git: parseRules(nil, "first", "/", text)}
		rs.git = parseRules(rs.git, "last", "/", "!*\n")
		if file := rs.ignoring("/x"+name+"x", false); file != "" {
			t.Errorf("%s outranks a later rule", file)
		}
		rules{git: rs.git[:len(rs.git)-1]}.ignoring("/"+name, true)
	})
}

func FuzzText(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\r\x00\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if text := Text(content); !utf8.ValidString(text) || strings.Contains(text, "\r") {
			t.Errorf("Text gave %q", text)
		}
		Screen(CleanPath(string(content)), content, MaxFileBytes)
	})
}
