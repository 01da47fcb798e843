package access

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// ErrForeignSite means that a request may have been made by a web page of another site.
var ErrForeignSite = errors.New(
	"the Host or Origin header names another site; use localhost, or add the name to --allow-host")

// CheckSite stops web pages from using the server through their visitor's browser. A page of another site gives
// itself away in Origin. One that has pointed its own name at this machine (DNS rebinding) does so in Host.
//
// Only a listener that is meant for the network and demands credentials answers to any Host. A request with no Host,
// such as a proxy's health check, is not a browser's.
func (g *Guard) CheckSite(request *http.Request, onLoopback bool) error {
	if request.Host != "" && (onLoopback || !g.needsCredentials()) {
		if host := (&url.URL{Host: request.Host}).Hostname(); !isLoopback(host) && !g.allowsHost(host) {
			return ErrForeignSite
		}
	}
	if header := request.Header.Get("Origin"); header != "" {
		origin, err := url.Parse(header)
		if err != nil || !strings.EqualFold(origin.Host, request.Host) && !g.allowsHost(origin.Hostname()) {
			return ErrForeignSite
		}
	}
	return nil
}

func (g *Guard) allowsHost(host string) bool {
	return host != "" &&
		slices.ContainsFunc(g.config.AllowHost, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
