package access

import (
	"bytes"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"completer/internal/access/accesstest"
	"completer/internal/fault"
)

const (
	redToken  = "red-0123456789abcdef"
	blueToken = "blue-0123456789abcdef"
	bothLines = "red " + redToken + "\nblue " + blueToken + "\n"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tokensFile(t *testing.T, content string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "tokens"), content)
}

func newGuard(t *testing.T, config Config) *Guard {
	t.Helper()
	guard, err := New(config, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return guard
}

func wantTenants(t *testing.T, guard *Guard, tenants map[string]string) {
	t.Helper()
	for token, want := range tenants {
		got := ""
		if ctx, err := guard.Admit(t.Context(), token, nil); err == nil {
			got = Tenant(ctx)
		}
		if got != want {
			t.Errorf("token %q is tenant %q, want %q", token, got, want)
		}
	}
}

func TestTokensFileAsPeopleSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(bothLines)
	for name, content := range map[string]string{
		"plain":        bothLines,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(bothLines, "\n", "\r\n"),
		"UTF-16":       utf16,
		"comments":     "# teams\n\n  red\t" + redToken + "  # until May\nblue " + blueToken,
	} {
		t.Run(name, func(t *testing.T) {
			wantTenants(t, newGuard(t, Config{TokensFile: tokensFile(t, content)}), map[string]string{
				redToken: "red", blueToken: "blue", "": "", "red": "", redToken[:16]: "", redToken + "0": "",
			})
		})
	}
}

func TestBadTokensFileNamesTheLineButNoSecret(t *testing.T) {
	for content, want := range map[string]string{
		redToken:                        "line 1: want a tenant",
		"\nred team " + redToken:        "line 2: want a tenant",
		redToken + " red":               "line 1: the token has 3 bytes and needs 16",
		bothLines + "green " + redToken: "line 3: the token is also on line 1",
	} {
		_, err := New(Config{TokensFile: tokensFile(t, content)}, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), redToken) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func FuzzParseTokens(f *testing.F) {
	f.Add(bothLines + "# note\nx y z")
	f.Fuzz(func(t *testing.T, text string) {
		table, _ := parseTokens(text)
		for _, entry := range table {
			if entry.tenant == "" || !strings.Contains(text, entry.tenant) {
				t.Errorf("invented the tenant %q", entry.tenant)
			}
		}
		if tenant := table.tenant(""); tenant != "" {
			t.Errorf("the empty token is tenant %q", tenant)
		}
	})
}

func TestTokensAreReloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		path := tokensFile(t, "red "+redToken)
		guard, err := New(Config{TokensFile: path}, slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil {
			t.Fatal(err)
		}
		wantTenants(t, guard, map[string]string{redToken: "red", blueToken: ""})

		write(t, path, "broken\nblue "+blueToken)
		for range 2 {
			time.Sleep(reloadEvery)
			wantTenants(t, guard, map[string]string{redToken: "", blueToken: "blue"})
		}
		if got := strings.Count(log.String(), "line 1"); got != 1 {
			t.Errorf("the broken line was logged %d times, want once", got)
		}

		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		time.Sleep(reloadEvery)
		wantTenants(t, guard, map[string]string{blueToken: "", "": ""})
	})
}

func TestCertificateIsReloadedOnceBothFilesAgree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := accesstest.NewAuthority(t)
		old, renewed := authority.Issue(t, "old"), authority.Issue(t, "renewed")
		guard := newGuard(t, Config{TLSCert: old.CertFile, TLSKey: old.KeyFile})
		for _, step := range []struct{ from, to, want string }{
			{renewed.CertFile, old.CertFile, "old"},
			{renewed.KeyFile, old.KeyFile, "renewed"},
		} {
			if err := os.Rename(step.from, step.to); err != nil {
				t.Fatal(err)
			}
			time.Sleep(reloadEvery)
			if got, _ := guard.TLS().GetCertificate(nil); got.Leaf.Subject.CommonName != step.want {
				t.Errorf("serving %q, want %q", got.Leaf.Subject.CommonName, step.want)
			}
		}
	})
}

func TestPEMFilesAsWindowsSavesThem(t *testing.T) {
	issued := accesstest.NewAuthority(t).Issue(t, "server")
	for _, path := range []string{issued.CertFile, issued.KeyFile} {
		content, _ := os.ReadFile(path)
		write(t, path, "\uFEFF"+strings.ReplaceAll(string(content), "\n", "\r\n"))
	}
	config := Config{TLSCert: issued.CertFile, TLSKey: issued.KeyFile, TLSClientCA: issued.CertFile}
	if _, err := New(config, slog.New(slog.DiscardHandler)); err != nil {
		t.Error(err)
	}
}

func TestExposure(t *testing.T) {
	tokens := tokensFile(t, bothLines)
	own := accesstest.NewAuthority(t)
	for name, test := range map[string]struct {
		config Config
		want   string
	}{
		"nothing":      {Config{}, "checks them) and TLS"},
		"only tokens":  {Config{TokensFile: tokens}, "needs TLS"},
		"only TLS":     {Config{TLSCert: own.CertFile, TLSKey: own.KeyFile}, "needs credentials"},
		"proxy's TLS":  {Config{ProxyProvidesTLS: true}, "needs credentials"},
		"proxy's auth": {Config{ProxyProvidesAuth: true}, "needs TLS"},
		"tokens, TLS":  {Config{TokensFile: tokens, TLSCert: own.CertFile, TLSKey: own.KeyFile}, ""},
		"certificates": {Config{TLSClientCA: own.CertFile, TLSCert: own.CertFile, TLSKey: own.KeyFile}, ""},
		"mesh":         {Config{ProxyProvidesTLS: true, ProxyProvidesAuth: true}, ""},
	} {
		guard := newGuard(t, test.config)
		for _, ip := range []net.IP{nil, net.IPv4zero, net.IPv6unspecified, net.ParseIP("192.0.2.1")} {
			err := guard.checkExposure(ip)
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("%s on %v: got %v, want %q", name, ip, err, test.want)
			}
		}
		if err := guard.checkExposure(net.IPv6loopback); err != nil {
			t.Errorf("%s on loopback: %v", name, err)
		}
	}
}

func TestRateIsPerTenantAndSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := newGuard(t, Config{TokensFile: tokensFile(t, bothLines), MaxRate: 3})
		for range 3 {
			wantTenants(t, guard, map[string]string{redToken: "red"})
			time.Sleep(100 * time.Millisecond)
		}
		_, err := guard.Admit(t.Context(), redToken, nil)
		limit, ok := errors.AsType[*fault.LimitError](err)
		if !ok || limit.Got != 4 || limit.Limit != 3 || limit.RetryAfter != 700*time.Millisecond {
			t.Fatalf("the fourth call got %#v", err)
		}
		wantTenants(t, guard, map[string]string{blueToken: "blue"})
		time.Sleep(limit.RetryAfter)
		wantTenants(t, guard, map[string]string{redToken: "red"})
	})
}

func TestCheckSite(t *testing.T) {
	open := newGuard(t, Config{AllowHost: []string{"completer.test"}})
	locked := newGuard(t, Config{TokensFile: tokensFile(t, bothLines)})
	for _, test := range []struct {
		guard        *Guard
		onLoopback   bool
		host, origin string
		want         bool
	}{
		{open, true, "127.0.0.1:8012", "", true},
		{open, true, "[::1]:8012", "http://[::1]:8012", true},
		{open, true, "LocalHost", "", true},
		{open, true, "completer.test:443", "", true},
		{open, true, "localhost:8012", "https://completer.test", true},
		{open, true, "", "", true},
		{open, true, "other.test:8012", "http://other.test:8012", false},
		{open, true, "localhost.other.test", "", false},
		{open, true, "127.0.0.1.other.test", "", false},
		{open, true, "localhost:8012", "http://other.test", false},
		{open, true, "localhost:8012", "http://localhost:3000", false},
		{open, true, "localhost:8012", "null", false},
		{open, false, "other.test", "", false},
		{locked, true, "other.test", "", false},
		{locked, false, "any.test", "https://any.test", true},
		{locked, false, "any.test", "https://other.test", false},
	} {
		request := &http.Request{Host: test.host, Header: http.Header{"Origin": {test.origin}}}
		if err := test.guard.CheckSite(request, test.onLoopback); (err == nil) != test.want {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
