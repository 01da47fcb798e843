package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"completer/client"
	"completer/internal/model/modeltest"
	completerv1 "completer/proto/completer/v1"
)

// deathTime is how long after a process has ended the proxy may still hand a call to a connection that led to it.
const deathTime = 50 * time.Millisecond

// cluster is three replicas on PostgreSQL behind haproxy.cfg, with TLS and a token.
type cluster struct {
	replicas           []*replica
	grpc, http         string
	certificate, token string
	tls                *tls.Config
	client             *client.Client
	requests           string
	load               load
}

func TestReplicas(t *testing.T) {
	if os.Getenv("COMPLETER_TEST_REPLICAS") == "" {
		t.Skip("run .ci/slow/replicas.sh")
	}
	c := startCluster(t)
	sessions := []string{"load", "shop", "blog", "docs", "infra"}
	for _, session := range sessions {
		_, err := c.client.Sync(t.Context(), session, project)
		check(t, err)
	}
	c.checkAffinity(t, sessions)
	c.checkEditorRoute(t)

	var killed time.Time
	got := c.underLoad(t, "one replica killed", func() {
		check(t, c.replicas[0].Process.Kill())
		_ = c.replicas[0].Wait() // It reports the signal.
		killed = time.Now()
		time.Sleep(time.Second)
		c.replicas[0].start(t)
	})
	for _, call := range got.Calls {
		if began := call.End.Add(-call.Latency); call.Status != "OK" && (began.After(killed.Add(deathTime)) || call.End.Before(killed.Add(-time.Second))) {
			t.Errorf("a call that began %v after the kill failed: %s", began.Sub(killed), call.Error)
		}
	}

	wantNoFailure(t, c.underLoad(t, "database restarted", func() {
		run(t, "bash", "../.ci/postgres.sh", "stop")
		time.Sleep(time.Second)
		run(t, "bash", "../.ci/postgres.sh", "start")
	}))

	wantNoFailure(t, c.underLoad(t, "rolling restart", func() {
		for _, replica := range c.replicas {
			check(t, replica.Process.Signal(syscall.SIGTERM))
			check(t, replica.Wait())
			replica.start(t)
			c.awaitTraffic(t)
		}
	}))

	// Every replica is new by now, so this is what the database kept.
	for _, session := range sessions {
		report, err := c.client.Sync(t.Context(), session, project)
		if err != nil || report.Files == 0 || report.Sent+report.Deleted > 0 {
			t.Errorf("session %s was not whole: %+v, %v", session, report, err)
		}
	}
}

func startCluster(t *testing.T) *cluster {
	secrets := filepath.Join(t.TempDir(), "secrets")
	run(t, "./make-secrets.sh", secrets)
	c := &cluster{
		grpc: freeAddress(t), http: freeAddress(t), certificate: filepath.Join(secrets, "tls.crt"),
		token: strings.Fields(read(t, filepath.Join(secrets, "tokens")))[1], tls: &tls.Config{RootCAs: x509.NewCertPool()},
		requests: writeRequests(t, "--preset", "tic"),
	}
	c.tls.RootCAs.AppendCertsFromPEM([]byte(read(t, c.certificate)))
	for range 3 {
		c.replicas = append(c.replicas, startReplica(t,
			"--model", modeltest.TinyPath(t, "llama"), "--threads", "1", "--prompt-tokens", "128", "--cache-bytes", "33554432",
			"--store", os.Getenv("COMPLETER_TEST_POSTGRES"), "--tokens-file", filepath.Join(secrets, "tokens"), "--drain-delay", "2s"))
	}
	c.startProxy(t)

	var err error
	c.client, err = client.Dial(c.grpc, client.Options{Token: c.token, TLS: c.tls})
	check(t, err)
	t.Cleanup(func() { _ = c.client.Close() })
	eventually(t, "the proxy answers", func() bool {
		_, err := c.client.Describe(t.Context(), &completerv1.DescribeRequest{})
		return err == nil
	})
	return c
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// startProxy runs haproxy.cfg, with the replicas' loopback addresses in place of its DNS look-ups.
func (c *cluster) startProxy(t *testing.T) {
	template := regexp.MustCompile(`server-template replica \d+ \S+:(\d+)" resolvers system(.*)`)
	config := template.ReplaceAllStringFunc(read(t, "haproxy.cfg"), func(line string) string {
		parts := template.FindStringSubmatch(line)
		var servers strings.Builder
		for i, replica := range c.replicas {
			_, port, _ := net.SplitHostPort(replica.http)
			address := map[string]string{"50051": replica.grpc, "8012": replica.http}[parts[1]]
			fmt.Fprintf(&servers, "server replica%d %s%s\n", i, address, strings.ReplaceAll(parts[2], "8012", port))
		}
		return servers.String()
	})
	path := filepath.Join(t.TempDir(), "haproxy.cfg")
	check(t, os.WriteFile(path, []byte(config), 0o600))
	t.Setenv("GRPC_ADDRESS", c.grpc)
	t.Setenv("HTTP_ADDRESS", c.http)
	t.Setenv("CERTIFICATE", c.certificate)
	spawn(t, "haproxy", "-db", "-f", path)
}

func (c *cluster) completions(t *testing.T) []float64 {
	var counts []float64
	for _, replica := range c.replicas {
		counts = append(counts, replica.completions(t))
	}
	return counts
}

// checkAffinity wants all the calls of a session on one replica.
func (c *cluster) checkAffinity(t *testing.T, sessions []string) {
	const calls = 6
	for _, session := range sessions {
		before := c.completions(t)
		for range calls {
			_, err := c.client.Complete(t.Context(), &completerv1.CompleteRequest{Session: session, Prefix: "x = ", MaxTokens: 1})
			check(t, err)
		}
		for i, count := range c.completions(t) {
			if got := count - before[i]; got != 0 && got != calls {
				t.Errorf("replica %d got %v of the %d calls of session %s", i, got, calls, session)
			}
		}
	}
}

func (c *cluster) checkEditorRoute(t *testing.T) {
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: c.tls}}
	defer web.CloseIdleConnections()
	for path, want := range map[string]int{"/health": 200, "/metrics": 403, "/sessions/shop/infill": 401} {
		response, err := web.Get("https://" + c.http + path)
		check(t, err)
		check(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("%s through the proxy: %d, want %d", path, response.StatusCode, want)
		}
	}
}

// underLoad runs fault while ghz keeps six calls in flight. Each call has a header of its own, so that all the
// replicas serve the one session.
func (c *cluster) underLoad(t *testing.T, name string, fault func()) report {
	credentials := "Bearer " + c.token
	c.load = startLoad(t, map[string]any{
		"host": c.grpc, "insecure": false, "cacert": c.certificate, "data-file": c.requests,
		"metadata":         map[string]string{"authorization": credentials, "x-completer-session": "{{.RequestNumber}}"},
		"reflect-metadata": map[string]string{"authorization": credentials},
		"async":            false, "rps": 0, "concurrency": 6, "duration": "3m",
	})
	c.awaitTraffic(t)
	fault()
	c.awaitTraffic(t)
	check(t, c.load.Process.Signal(os.Interrupt))
	got := c.load.wait(t)
	t.Logf("%s: %v", name, got.Statuses)
	return got
}

// awaitTraffic returns when every replica has answered some more calls.
func (c *cluster) awaitTraffic(t *testing.T) {
	for i, before := range c.completions(t) {
		eventually(t, "a replica gets calls", func() bool {
			if c.load.output(t) != "" {
				t.Fatal("ghz failed")
			}
			return c.replicas[i].completions(t) > before+10
		})
	}
}

func wantNoFailure(t *testing.T, got report) {
	t.Helper()
	for _, call := range got.Calls {
		if call.Status != "OK" {
			t.Fatalf("a call failed: %s", call.Error)
		}
	}
}
