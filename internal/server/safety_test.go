package server_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"completer/internal/access"
	"completer/internal/access/accesstest"
	"completer/internal/model"
	"completer/internal/server"
	"completer/internal/server/servertest"
	pb "completer/proto/completer/v1"
)

func TestEveryMethodButHealthNeedsCredentials(t *testing.T) {
	_, client := start(t, server.Config{Access: twoTenants(t)})
	services, err := client.services(as(t, redToken), "v1")
	check(t, err)
	walked := 0
	for _, service := range services {
		descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service))
		check(t, err)
		methods := descriptor.(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			want := codes.Unauthenticated
			if service == healthpb.Health_ServiceDesc.ServiceName {
				want = codes.OK
			}
			method := fmt.Sprintf("/%s/%s", service, methods.Get(i).Name())
			for _, ctx := range []context.Context{t.Context(), as(t, ""), as(t, redToken+"x")} {
				if got := status.Code(client.callEmpty(ctx, method)); got != want {
					t.Errorf("%s: %v, want %v", method, got, want)
				}
			}
			walked++
		}
	}
	if walked < 13 {
		t.Errorf("only %d methods were found", walked)
	}
}

// callEmpty sends one empty message to a method of any kind, and returns the error of its first answer.
func (a api) callEmpty(ctx context.Context, method string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	// RecvMsg has the cause of any failure.
	_ = stream.SendMsg(&emptypb.Empty{})
	_ = stream.CloseSend()
	return stream.RecvMsg(&emptypb.Empty{})
}

func TestTenantsShareNothing(t *testing.T) {
	_, client := start(t, server.Config{Access: twoTenants(t)})
	red, blue := as(t, redToken), as(t, blueToken)
	_, neverMade := client.GetSession(blue, &pb.GetSessionRequest{Session: "shop"})
	_, err := client.upload(red, oneFile("shop", "a.py", someCode))
	check(t, err)

	_, getErr := client.GetSession(blue, &pb.GetSessionRequest{Session: "shop"})
	_, filesErr := client.files(blue, "shop")
	_, completeErr := client.Complete(blue, &pb.CompleteRequest{Session: "shop"})
	_, deleteErr := client.DeleteSession(blue, &pb.DeleteSessionRequest{Session: "shop"})
	for _, err := range []error{getErr, filesErr, completeErr, deleteErr} {
		if status.Code(err) != codes.NotFound || err.Error() != neverMade.Error() {
			t.Errorf("got %v, want %v", err, neverMade)
		}
	}
	if list, err := client.ListSessions(blue, &pb.ListSessionsRequest{}); err != nil || len(list.GetSessions()) > 0 {
		t.Errorf("blue lists %v, %v", list, err)
	}

	_, err = client.upload(blue, oneFile("shop", "b.py", someCode))
	check(t, err)
	if files, err := client.files(red, "shop"); err != nil || len(files) != 1 || files[0].GetPath() != "a.py" {
		t.Errorf("red's session holds %v, %v", files, err)
	}

	request := &pb.CompleteRequest{Session: "shop", ClientId: "typist", Prefix: someCode, Preset: "none", MaxTokens: 2}
	for i, call := range []struct {
		tenant context.Context
		cached bool
	}{{red, false}, {red, true}, {blue, false}, {blue, true}} {
		response, err := client.Complete(call.tenant, request)
		if cached := response.GetStats().GetCachedTokens(); err != nil || (cached > 0) != call.cached {
			t.Errorf("call %d reused %d tokens, %v", i, cached, err)
		}
	}
}

func TestHTTPHasTheSameRules(t *testing.T) {
	running := servertest.Start(t, server.Config{Access: twoTenants(t), Routes: echoRoutes, MessageBytes: 100})
	bearer := http.Header{"Authorization": {"Bearer " + redToken}}
	browser := &http.Request{Header: http.Header{}}
	browser.SetBasicAuth("", blueToken)
	text := func(size int) *strings.Reader { return strings.NewReader(strings.Repeat("x", size)) }
	for name, test := range map[string]struct {
		path string
		call call
		code int
		body string
	}{
		"health":          {"/health", call{}, 200, `{"status":"ok"}`},
		"metrics":         {"/metrics", call{}, 200, "completer_ready 1"},
		"no token":        {"/", call{}, 401, "authentication_error"},
		"below health":    {"/health/x", call{}, 401, "authentication_error"},
		"post to health":  {"/health", call{body: text(1)}, 401, "authentication_error"},
		"empty token":     {"/infill", call{header: http.Header{"Authorization": {"Bearer "}}}, 401, "Bearer"},
		"token":           {"/infill", call{header: bearer}, 200, "red"},
		"password":        {"/", call{header: browser.Header}, 200, "blue"},
		"rebound name":    {"/", call{header: bearer, host: "other.test"}, 403, "--allow-host"},
		"rebound metrics": {"/metrics", call{host: "other.test"}, 403, "--allow-host"},
		"other origin":    {"/", call{header: http.Header{"Origin": {"http://other.test"}}}, 403, "Origin"},
		"no session":      {"/?session=shop", call{header: bearer}, 404, "sync"},
		"full body":       {"/", call{header: bearer, body: text(100)}, 200, "red"},
		"large body":      {"/", call{header: bearer, body: text(101)}, 413, "101 is over the limit of 100"},
		"large chunks":    {"/", call{header: bearer, body: io.MultiReader(text(101))}, 413, "--max-message-bytes"},
	} {
		if got := test.call.do(t, "http://"+running.HTTPAddr()+test.path); got.code != test.code || !strings.Contains(got.body, test.body) {
			t.Errorf("%s: got %d %.200s, want %d with %q", name, got.code, got.body, test.code, test.body)
		}
	}
}

func TestClientCertificateNamesTheTenant(t *testing.T) {
	authority := accesstest.NewAuthority(t)
	own := authority.Issue(t, "server")
	running := servertest.Start(t, server.Config{Routes: echoRoutes, Access: access.Config{
		TLSCert: own.CertFile, TLSKey: own.KeyFile, TLSClientCA: authority.CertFile, Tenant: "green",
	}})
	connect := func(settings *tls.Config) (api, call) {
		return dial(t, running.Addr(), grpc.WithTransportCredentials(credentials.NewTLS(settings))),
			call{client: &http.Client{Transport: &http.Transport{TLSClientConfig: settings}}}
	}
	green, greenWeb := connect(authority.Client(authority.Issue(t, "green")))
	nobody, nobodyWeb := connect(authority.Client(nil))
	stranger, _ := connect(authority.Client(accesstest.NewAuthority(t).Issue(t, "green")))

	_, err := dial(t, "passthrough:///local", grpc.WithContextDialer(running.DialLocal)).upload(t.Context(), oneFile("shop", "a.py", someCode))
	check(t, err)
	for client, want := range map[api]codes.Code{
		green: codes.OK, nobody: codes.Unauthenticated, stranger: codes.Unavailable, dial(t, running.Addr()): codes.Unavailable,
	} {
		_, err := client.GetSession(t.Context(), &pb.GetSessionRequest{Session: "shop"})
		wantStatus(t, err, want, "")
	}
	url := "https://" + running.HTTPAddr()
	if got := greenWeb.do(t, url); got.body != "green" {
		t.Errorf("with a certificate: %v", got)
	}
	if route, health := nobodyWeb.do(t, url), nobodyWeb.do(t, url+"/health"); route.code != 401 || health.code != 200 {
		t.Errorf("without a certificate: %v and %v", route, health)
	}
}

func TestNetworkNeedsCredentialsAndTLS(t *testing.T) {
	for flag, config := range map[string]server.Config{"--listen": {Listen: ":0"}, "--http": {HTTP: "0.0.0.0:0"}} {
		_, err := server.New(servertest.Config(t, config))
		if err == nil || !strings.HasPrefix(err.Error(), flag) || !strings.Contains(err.Error(), "not a loopback address") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestNothingPrivateInLogsOrMetrics(t *testing.T) {
	var log log
	running, client := start(t, server.Config{Access: twoTenants(t), Routes: echoRoutes, Logger: log.logger()})
	const secret = "secret_name"
	ctx, web := as(t, redToken), "http://"+running.HTTPAddr()+"/sessions/"+secret+"/infill"
	header := http.Header{"Authorization": {"Bearer " + redToken}}

	_, err := client.upload(ctx, oneFile(secret, secret+".py", secret+" = 1\n"), oneFile(secret, secret+".bin", "\x00"))
	check(t, err)
	_, err = client.Complete(ctx, &pb.CompleteRequest{Session: secret, Path: secret, Prefix: secret, ClientId: secret, MaxTokens: 2})
	check(t, err)
	_, err = client.Complete(ctx, &pb.CompleteRequest{Preset: secret})
	wantStatus(t, err, codes.InvalidArgument, secret)
	_, err = client.Complete(as(t, secret), &pb.CompleteRequest{})
	wantStatus(t, err, codes.Unauthenticated, "")
	wantStatus(t, client.callEmpty(ctx, "/completer.v1.CompleterService/"+secret), codes.Unimplemented, "")
	call{header: header, body: strings.NewReader(secret)}.do(t, web)
	if got := (call{header: header, body: strings.NewReader("panic")}).do(t, web); got.code != 500 ||
		strings.Contains(got.body, secret) || strings.Contains(got.body, ".go") {
		t.Errorf("after a panic: %v", got)
	}

	metrics := scrape(t, running.Server)
	check(t, running.Close())
	if text := log.String(); !strings.Contains(text, "grpc.code=InvalidArgument") || !strings.Contains(text, "helpers_test.go") {
		t.Errorf("the log lacks the refused call or the panic's stack:\n%s", text)
	}
	for line := range strings.Lines(log.String() + metrics) {
		if strings.Contains(line, secret) || strings.Contains(line, redToken) {
			t.Errorf("leaked in %s", line)
		}
	}
}

// panickyTokenizer panics on a caller's goroutine when it is given the word.
type panickyTokenizer struct{ model.Tokenizer }

func (p panickyTokenizer) Encode(dst []int32, text string) []int32 {
	if strings.Contains(text, "panic") {
		panic(text)
	}
	return p.Tokenizer.Encode(dst, text)
}

func TestPanicSendsNoStack(t *testing.T) {
	config := servertest.Config(t, server.Config{})
	load := config.LoadModel
	config.LoadModel = func(ctx context.Context) (*model.Model, error) {
		loaded, err := load(ctx)
		if err == nil {
			loaded.Tokenizer = panickyTokenizer{loaded.Tokenizer}
		}
		return loaded, err
	}
	_, client := start(t, config)
	_, unaryErr := client.Complete(t.Context(), short("x = panic(1"))
	stream, err := client.StreamComplete(t.Context(), short("x = panic(2"))
	check(t, err)
	_, streamErr := stream.Recv()
	for _, err := range []error{unaryErr, streamErr} {
		if got := status.Convert(err); got.Code() != codes.Internal || got.Message() != "internal error; the server's log has the cause" {
			t.Errorf("got %v", err)
		}
	}
	_, err = client.Complete(t.Context(), short(someCode))
	check(t, err)
}
