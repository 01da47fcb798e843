// Package accesstest makes certificates for tests.
package accesstest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate is a certificate with its key, in memory and in PEM files that last as long as the test.
type Certificate struct {
	tls.Certificate
	CertFile, KeyFile string
}

// NewAuthority returns a self-signed certificate that can issue others.
func NewAuthority(tb testing.TB) *Certificate {
	tb.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true}
	return sign(tb, template, nil)
}

// Issue returns a certificate for a client called name, or for a server on 127.0.0.1.
func (c *Certificate) Issue(tb testing.TB, name string) *Certificate {
	tb.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	return sign(tb, template, c)
}

// Client returns settings that trust this authority, and present own if it is not nil.
func (c *Certificate) Client(own *Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(c.Leaf)
	if own != nil {
		// Unlike Certificates, this also sends a certificate that the server did not ask for.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &own.Certificate, nil
		}
	}
	return config
}

func sign(tb testing.TB, template *x509.Certificate, issuer *Certificate) *Certificate {
	tb.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(tb, err)
	template.NotAfter = time.Now().Add(time.Hour)
	parent, signer := template, any(private)
	if issuer != nil {
		parent, signer = issuer.Leaf, issuer.PrivateKey
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	check(tb, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(tb, err)

	made := &Certificate{CertFile: writePEM(tb, "CERTIFICATE", certificate), KeyFile: writePEM(tb, "PRIVATE KEY", key)}
	made.Certificate, err = tls.LoadX509KeyPair(made.CertFile, made.KeyFile)
	check(tb, err)
	return made
}

func writePEM(tb testing.TB, kind string, content []byte) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "test.pem")
	check(tb, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
	return path
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
