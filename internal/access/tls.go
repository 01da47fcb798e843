package access

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
)

// serverTLS returns nil if config asks for no TLS.
func serverTLS(config Config, logger *slog.Logger) (*tls.Config, error) {
	if config.TLSCert == "" && config.TLSKey == "" && config.TLSClientCA == "" {
		return nil, nil
	}
	if config.TLSCert == "" || config.TLSKey == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	certificate, err := newReloaded(config.readCertificate, logger)
	if err != nil {
		return nil, err
	}
	settings := &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate.get(), nil },
	}
	if config.TLSClientCA != "" {
		// The handshake does not demand a certificate, because health and metrics are open. Admit does.
		settings.ClientAuth = tls.VerifyClientCertIfGiven
		settings.ClientCAs, err = readAuthorities(config.TLSClientCA)
	}
	return settings, err
}

// readCertificate keeps the old pair after a failure, because a renewal writes the two files one after the other.
func (c Config) readCertificate(old *tls.Certificate) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return old, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &certificate, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--tls-client-ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("--tls-client-ca: %s holds no PEM certificate", path)
	}
	return pool, nil
}
