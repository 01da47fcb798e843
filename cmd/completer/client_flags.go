package main

import (
	"crypto/tls"
	"fmt"

	"completer/client"
	"completer/internal/access"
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

func (f *clientFlags) dial() (*client.Client, error) { return f.dialWith(client.Options{}) }

func (f *clientFlags) dialWith(options client.Options) (_ *client.Client, err error) {
	options.Token, options.Plaintext = f.Token, f.Plaintext
	if f.TLS || f.TLSCA != "" || f.ClientCert != "" {
		options.TLS = new(tls.Config)
	}
	if f.TLSCA != "" {
		if options.TLS.RootCAs, err = access.ReadAuthorities("--tls-ca", f.TLSCA); err != nil {
			return nil, err
		}
	}
	if f.ClientCert != "" {
		certificate, err := access.ReadKeyPair(f.ClientCert, f.ClientKey)
		if err != nil {
			return nil, fmt.Errorf("--client-cert and --client-key: %w", err)
		}
		options.TLS.Certificates = []tls.Certificate{certificate}
	}
	return client.Dial(f.Server, options)
}
