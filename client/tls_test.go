package client_test

import (
	"crypto/tls"
	"strings"
	"testing"

	"completer/client"
	"completer/internal/access"
	"completer/internal/access/accesstest"
	"completer/internal/server"
	"completer/internal/server/servertest"
)

func TestSyncOverTLSWithAClientCertificate(t *testing.T) {
	authority := accesstest.NewAuthority(t)
	own := authority.Issue(t, "server")
	running := servertest.Start(t, server.Config{Access: access.Config{
		TLSCert: own.CertFile, TLSKey: own.KeyFile, TLSClientCA: authority.CertFile,
	}})
	dir := newProject(t, running.Addr(), files{"a.py": "a = 1\n"}).dir
	for name, test := range map[string]struct {
		settings *tls.Config
		want     string
	}{
		"a certificate":     {authority.Client(authority.Issue(t, "red")), ""},
		"no certificate":    {authority.Client(nil), "no valid credentials"},
		"another authority": {accesstest.NewAuthority(t).Client(nil), "--tls-ca"},
		"no TLS":            {nil, "agree on TLS"},
	} {
		c, err := client.Dial(running.Addr(), client.Options{TLS: test.settings})
		must(t, err)
		report, err := c.Sync(t.Context(), "s", dir)
		must(t, c.Close())
		if works := err == nil && report.Files == 1; works != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %+v, %v; want the error %q", name, report, err, test.want)
		}
	}
}
