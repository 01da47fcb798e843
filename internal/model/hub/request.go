package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	maxRedirects = 10
	// maxAttempts counts the attempts in a row that bring nothing.
	maxAttempts = 4
	// maxWait is the length of the hub's rate-limit window.
	maxWait = 5 * time.Minute
)

// passing is a failure that another attempt may get past.
type passing struct {
	error
	// wait is how long the hub asked us to wait.
	wait time.Duration
	// advanced is whether the attempt kept some new bytes.
	advanced bool
}

func (p *passing) Unwrap() error { return p.error }

func (c *Client) retry(ctx context.Context, attempt func() error) error {
	for failures := 0; ; {
		var p *passing
		if err := attempt(); ctx.Err() != nil || !errors.As(err, &p) {
			return cmp.Or(ctx.Err(), err)
		}
		if failures++; p.advanced {
			failures = 0
		}
		if failures == maxAttempts || p.wait > maxWait {
			return p.error
		}
		if p.wait > 0 {
			fmt.Fprintf(c.progress, "The hub asks for a pause of %v.\n", p.wait)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(p.wait, c.pause<<failures)):
		}
	}
}

// reply is the answer at the end of the redirects. Reading fails with a passing error when the hub falls silent.
type reply struct {
	status int
	header http.Header
	length int64
	// commit and hash come from the hub's own answers. A storage host's ETag is no hash of the content.
	commit, hash string
	// storage is the host that the hub redirected to, if it is another.
	storage string
	// badToken is whether the hub refused the token, so that this is the answer without one.
	badToken bool

	body     io.ReadCloser
	silence  *time.Timer
	patience time.Duration
	cancel   context.CancelCauseFunc
}

// get asks for a path on the hub, from an offset on. The hub refuses an expired token even for a public model, which
// needs none, so then it asks again without.
func (c *Client) get(ctx context.Context, path string, offset int64) (*reply, error) {
	if c.offline {
		return nil, errOffline
	}
	r, err := c.getAs(ctx, c.token, path, offset)
	if err != nil || c.token == "" || r.status != http.StatusUnauthorized || r.storage != "" {
		return r, err
	}
	r.Close()
	if r, err = c.getAs(ctx, "", path, offset); err == nil {
		r.badToken = true
	}
	return r, err
}

func (c *Client) getAs(ctx context.Context, token, path string, offset int64) (*reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	r := &reply{body: http.NoBody, patience: c.patience, cancel: cancel}
	r.silence = time.AfterFunc(c.patience, func() { cancel(fmt.Errorf("no answer for %v", c.patience)) })
	request, err := c.newRequest(ctx, token, path, offset)
	if err == nil {
		err = r.send(request)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (c *Client) newRequest(ctx context.Context, token, path string, offset int64) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.endpoint+(&url.URL{Path: path}).EscapedPath(), nil)
	if err != nil || request.URL.Host == "" {
		return nil, errors.New("HF_ENDPOINT is not a URL such as " + defaultEndpoint)
	}
	request.Header.Set("User-Agent", "completer")
	request.Header.Set("Accept-Encoding", "identity") // offsets and hashes are of the file's own bytes
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	return request, nil
}

func (r *reply) send(request *http.Request) error {
	hub := request.URL
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		r.note(hub, next.Response)
		if !sameOrigin(hub, next.URL) {
			r.storage = next.URL.Host
			next.Header.Del("Authorization") // net/http would pass it on to a subdomain or another port
		}
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		return nil
	}}
	response, err := client.Do(request) //nolint:bodyclose // reply.Close does
	if err != nil {
		// The outer error quotes the last URL, which may be signed.
		return &passing{error: fmt.Errorf("cannot reach %s: %w", cmp.Or(r.storage, hub.Host), cmp.Or(errors.Unwrap(err), err))}
	}
	r.note(hub, response)
	r.status, r.header, r.length, r.body = response.StatusCode, response.Header, response.ContentLength, response.Body
	return nil
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

func (r *reply) note(hub *url.URL, response *http.Response) {
	if !sameOrigin(hub, response.Request.URL) {
		return
	}
	tag := response.Header.Get("X-Linked-Etag")
	if response.Header.Get("Location") == "" { // the ETag of a redirect is that of its own body
		tag = cmp.Or(tag, response.Header.Get("ETag"))
	}
	r.hash = cmp.Or(r.hash, strings.Trim(strings.TrimPrefix(tag, "W/"), `"`))
	r.commit = cmp.Or(r.commit, response.Header.Get("X-Repo-Commit"))
}

func (r *reply) Read(p []byte) (int, error) {
	r.silence.Reset(r.patience)
	n, err := r.body.Read(p)
	if err != nil && err != io.EOF {
		return n, &passing{error: fmt.Errorf("the download broke off: %w", err)}
	}
	return n, err
}

func (r *reply) Close() {
	r.silence.Stop()
	_ = r.body.Close()
	r.cancel(nil)
}

// refusal explains a status that is not a success.
func (r *reply) refusal() error {
	explain := func(advice string) error { return fmt.Errorf("the hub answered %d; %s", r.status, advice) }
	switch {
	case r.status == http.StatusTooManyRequests:
		return &passing{error: explain("it limits the rate of downloads, so try later, or set HF_TOKEN"), wait: r.wait()}
	case r.status >= http.StatusInternalServerError:
		return &passing{error: explain("try again later"), wait: r.wait()}
	case r.storage != "":
		return fmt.Errorf("the hub keeps it at %s, which answered %d; check that no proxy or firewall blocks that host", r.storage, r.status)
	case r.badToken && r.status == http.StatusUnauthorized:
		return explain("it refuses the token, which may have expired, so check the name and HF_TOKEN, or run `hf auth login` again")
	case r.header.Get("X-Error-Code") == "GatedRepo":
		return explain("the model is gated, so accept its terms on its page, and set HF_TOKEN to a token of that account")
	}
	return explain("check the name and HF_TOKEN, or pass a local folder")
}

// windowLeft finds the seconds in a header such as `RateLimit: "api";r=0;t=55`. Every answer has that header, and it
// is the reason for a refusal only if no requests are left.
var windowLeft = regexp.MustCompile(`;\s*r=0\s*;\s*t=(\d+)`)

func (r *reply) wait() time.Duration {
	text := r.header.Get("Retry-After")
	if match := windowLeft.FindStringSubmatch(r.header.Get("RateLimit")); match != nil {
		text = match[1]
	}
	seconds, _ := strconv.ParseUint(text, 10, 31) // without a number, the usual pause applies
	return time.Duration(seconds) * time.Second
}
