package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"completer/client"
)

// clientFlags says how to reach a server. Every command that calls one embeds it.
type clientFlags struct {
	Server     string `group:"Connection" default:"127.0.0.1:50051" help:"The server's host and port. One on another machine is reached over TLS."`
	Token      string `group:"Connection" help:"Bearer token. Prefer the variable, since other users can read a command line."`
	TLS        bool   `group:"Connection" help:"Use TLS with a server on this machine too."`
	TLSCA      string `group:"Connection" name:"tls-ca" placeholder:"FILE" help:"Trust these PEM certificates instead of the system's. Implies --tls."`
	ClientCert string `group:"Connection" placeholder:"FILE" and:"certificate" help:"PEM certificate to present to the server. Implies --tls."`
	ClientKey  string `group:"Connection" placeholder:"FILE" and:"certificate" help:"PEM key of --client-cert."`
	Plaintext  bool   `group:"Connection" help:"Send code and the token unencrypted to another machine, because a mesh or tunnel encrypts them."`
}

func (f *clientFlags) dial() (*client.Client, error) {
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	return client.Dial(f.Server, options)
}

func (f *clientFlags) options() (options client.Options, err error) {
	options = client.Options{Token: f.Token, Plaintext: f.Plaintext}
	if f.TLS || f.TLSCA != "" || f.ClientCert != "" {
		options.TLS, err = f.tlsConfig()
	}
	return options, err
}

func (f *clientFlags) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if f.TLSCA != "" {
		roots, err := os.ReadFile(f.TLSCA)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", f.TLSCA)
		}
	}
	if f.ClientCert != "" {
		certificate, err := tls.LoadX509KeyPair(f.ClientCert, f.ClientKey)
		if err != nil {
			return nil, fmt.Errorf("--client-cert and --client-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
