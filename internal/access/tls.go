package access

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"completer/internal/source"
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
		settings.ClientCAs, err = ReadAuthorities("--tls-client-ca", config.TLSClientCA)
	}
	return settings, err
}

// readCertificate keeps the old pair after a failure, because a renewal writes the two files one after the other.
func (c Config) readCertificate(old *tls.Certificate) (*tls.Certificate, error) {
	certificate, err := ReadKeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return old, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &certificate, nil
}

// ReadKeyPair reads a PEM certificate and its key.
func ReadKeyPair(certificateFile, keyFile string) (tls.Certificate, error) {
	certificate, err := readPEM(certificateFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readPEM(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

// ReadAuthorities reads PEM certificates to trust. Errors blame flag.
func ReadAuthorities(flag, path string) (*x509.CertPool, error) {
	content, err := readPEM(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s: %s holds no PEM certificate", flag, path)
	}
	return pool, nil
}

// readPEM decodes the file first, because a byte-order mark would hide its first block.
func readPEM(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	return []byte(source.Text(content)), err
}
