// Package access decides who a caller is, and whether they may call now. gRPC and HTTP share one Guard, so they have
// the same rules.
//
// A credential is a bearer token or a client certificate, and names a tenant. With no credentials configured every
// caller is the same tenant, which is safe only on loopback: Listen refuses any other address then.
//
// A check costs one hash and one comparison per token in the file. Files are read again at most once a second, by a
// caller that needs them. A Guard is safe for concurrent use, and has no goroutine.
package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
)

// DefaultTenant is the tenant of callers who need no credentials, unless Config names another.
const DefaultTenant = "default"

// ErrUnauthenticated does not say whether the credential was missing or wrong.
var ErrUnauthenticated = errors.New(
	"no valid credentials; send the header `authorization: Bearer TOKEN` (--token), or a client certificate")

// Config says who may call. Its zero value admits everybody on loopback.
type Config struct {
	TokensFile        string   `placeholder:"FILE" help:"Require a bearer token from this file, which has a line \"TENANT TOKEN\" for each. Changes apply within a second."`
	TLSCert           string   `name:"tls-cert" placeholder:"FILE" help:"Serve gRPC and HTTP over TLS, with this PEM certificate. A renewed one applies within a second."`
	TLSKey            string   `name:"tls-key" placeholder:"FILE" help:"The certificate's PEM private key."`
	TLSClientCA       string   `name:"tls-client-ca" placeholder:"FILE" help:"Accept client certificates that this PEM authority signed as credentials. The common name is the tenant."`
	ProxyProvidesTLS  bool     `name:"proxy-provides-tls" help:"Listen beyond loopback without TLS, because a proxy or mesh encrypts all traffic."`
	ProxyProvidesAuth bool     `help:"Listen beyond loopback without credentials, because a proxy or mesh checks all callers. They share one tenant."`
	AllowHost         []string `placeholder:"NAME" help:"Host names that HTTP callers may use for this server, besides localhost."`
	Tenant            string   `default:"default" help:"The tenant that owns --project, and that callers are if no credentials are required."`
	MaxRate           int64    `default:"2000" help:"The most calls a second from one tenant to this replica. 0 means no limit."`
}

// Guard applies a Config.
type Guard struct {
	config Config
	tokens *reloaded[tokenTable] // nil without a tokens file
	tls    *tls.Config           // nil without a certificate
	rate   rateLimit
}

// New reads the files that config names. Faults in later versions of them go to logger.
func New(config Config, logger *slog.Logger) (*Guard, error) {
	config.Tenant = cmp.Or(config.Tenant, DefaultTenant)
	guard := &Guard{config: config, rate: rateLimit{limit: config.MaxRate}}
	var err error
	if guard.tls, err = serverTLS(config, logger); err != nil {
		return nil, err
	}
	if config.TokensFile != "" {
		// The old table is never kept, so that a revocation holds even if the same edit breaks another line.
		read := func(tokenTable) (tokenTable, error) { return readTokens(config.TokensFile) }
		if guard.tokens, err = newReloaded(read, logger); err != nil {
			return nil, err
		}
	}
	return guard, nil
}

// TLS returns the listeners' TLS settings, or nil for plain text.
func (g *Guard) TLS() *tls.Config { return g.tls.Clone() }

// LocalTenant returns the tenant of callers inside the process.
func (g *Guard) LocalTenant() string { return g.config.Tenant }

// Listen binds address, unless that would expose source code to the network. Errors blame flag.
func (g *Guard) Listen(flag, address string) (net.Listener, error) {
	// The name is resolved once, so that the address that is judged is the one that is bound.
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; write it as HOST:PORT", flag, err)
	}
	if err := g.checkExposure(resolved.IP); err != nil {
		return nil, fmt.Errorf("%s %s is not a loopback address, so %w", flag, address, err)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}

func (g *Guard) checkExposure(ip net.IP) error {
	const (
		credentials = "credentials (--tokens-file or --tls-client-ca, or --proxy-provides-auth if a proxy checks them)"
		encryption  = "TLS (--tls-cert and --tls-key, or --proxy-provides-tls if a proxy encrypts)"
	)
	open := !g.needsCredentials() && !g.config.ProxyProvidesAuth
	plain := g.tls == nil && !g.config.ProxyProvidesTLS
	switch {
	case ip.IsLoopback():
		return nil
	case open && plain:
		return errors.New("it needs " + credentials + " and " + encryption)
	case open:
		return errors.New("it needs " + credentials)
	case plain:
		return errors.New("it needs " + encryption)
	}
	return nil
}

func (g *Guard) needsCredentials() bool {
	return g.tokens != nil || g.config.TLSClientCA != ""
}

// Admit identifies a caller, counts the call against their rate, and returns a context that names their tenant.
// The token may be empty, and the connection nil.
func (g *Guard) Admit(ctx context.Context, token string, connection *tls.ConnectionState) (context.Context, error) {
	tenant := g.identify(token, connection)
	if tenant == "" {
		return nil, ErrUnauthenticated
	}
	if err := g.rate.count(tenant); err != nil {
		return nil, err
	}
	return WithTenant(ctx, tenant), nil
}

// identify prefers the token, because a gateway with one certificate may speak for many tenants. Without a tokens file
// it ignores the token, because some editors cannot be stopped from sending one.
func (g *Guard) identify(token string, connection *tls.ConnectionState) string {
	switch {
	case !g.needsCredentials():
		return g.config.Tenant
	case g.tokens != nil && token != "":
		return g.tokens.get().tenant(token)
	case connection != nil && len(connection.VerifiedChains) > 0:
		return connection.VerifiedChains[0][0].Subject.CommonName
	}
	return ""
}

type tenantKey struct{}

// WithTenant returns a context that acts for tenant.
func WithTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenant)
}

// Tenant returns the tenant that ctx acts for. It panics if there is none, so that a route that was mounted outside
// the guard fails instead of sharing a tenant.
func Tenant(ctx context.Context) string {
	return ctx.Value(tenantKey{}).(string)
}
