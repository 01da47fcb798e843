package client

import "testing"

func TestOnlyThisMachineIsReachedWithoutTLS(t *testing.T) {
	for _, c := range []struct {
		address string
		options Options
		want    string
	}{
		{"127.0.0.1:1", Options{}, "insecure"},
		{"[::1]:1", Options{}, "insecure"},
		{"localhost:1", Options{}, "insecure"},
		{"192.0.2.1:1", Options{}, "tls"},
		{"localhost.example:1", Options{}, "tls"},
		{"completer.example:1", Options{Plaintext: true}, "insecure"},
		{"completer.example", Options{}, "error"},
		{"http://127.0.0.1:1", Options{}, "error"},
	} {
		got := "error"
		if transport, err := c.options.transport(c.address); err == nil {
			got = transport.Info().SecurityProtocol
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.address, got, c.want)
		}
	}
}
