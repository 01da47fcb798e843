package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"completer/internal/model"
)

// peerSettings are the ways in which llama-server is run. Each figure is compared with the best of them.
var peerSettings = map[string][]string{
	"fa-off": {"-fa", "off"},
	"fa-on":  {"-fa", "on"},
	"drafts": {"-fa", "off", "--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", "4"},
}

// peerContext is the room in each of the peer's slots beyond the prompt's budget, since its window never slides.
const peerContext = 512

// llamaServer is a running llama-server.
type llamaServer struct {
	url    string
	client *http.Client
	// starts holds, for each script, where its fixed window begins.
	starts map[*script]int
	stop   func()
}

// serve starts llama-server on loopback, and waits until it is ready.
func (p Peer) serve(ctx context.Context, args ...string) (*llamaServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().(*net.TCPAddr)
	listener.Close()

	running, cancel := context.WithCancel(ctx)
	command := p.Command(running, "llama-server", append(args, "--host", "127.0.0.1", "--port", strconv.Itoa(address.Port))...)
	var log bytes.Buffer
	command.Stderr = &log
	var failure error
	exited := make(chan struct{})
	go func() { failure = command.Run(); close(exited) }()
	s := &llamaServer{url: "http://" + address.String(), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	s.stop = func() { s.client.CloseIdleConnections(); cancel(); <-exited }
	for {
		select {
		case <-exited:
			cancel()
			return nil, fmt.Errorf("the peer's llama-server stopped: %w\n%s", failure, log.Bytes()[max(0, log.Len()-1000):])
		case <-time.After(50 * time.Millisecond):
			if s.post(ctx, map[string]any{"prompt": "warm", "n_predict": 1}, new(any)) == nil {
				return s, nil
			}
		}
	}
}

func (s *llamaServer) post(ctx context.Context, body map[string]any, reply any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/completion", bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New("llama-server answered " + response.Status)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// complete asks for the rest of a line. The peer does no healing, so it is spared the trailing space that would
// derail it.
func (s *llamaServer) complete(ctx context.Context, slot int, script *script, cursor int) (answer, error) {
	var reply struct {
		Content   string `json:"content"`
		Prompt    int    `json:"tokens_evaluated"`
		Generated int    `json:"tokens_predicted"`
	}
	err := s.post(ctx, map[string]any{
		"prompt": strings.TrimSuffix(script.text[s.starts[script]:cursor], " "), "id_slot": slot, "cache_prompt": true,
		"n_predict": typingTokens, "stop": []string{"\n"}, "temperature": 0, "top_k": 1, "samplers": []string{"top_k"},
		"response_fields": []string{"content", "tokens_evaluated", "tokens_predicted"},
	}, &reply)
	return answer{text: reply.Content, prompt: reply.Prompt, generated: reply.Generated}, err
}

// windowStarts returns where each script's first prompt starts, if it has at most budget tokens.
func windowStarts(scripts []script, tokenizer model.Tokenizer, budget int) map[*script]int {
	starts := map[*script]int{}
	for i, s := range scripts {
		tokens := tokenizer.Encode(nil, s.text[:s.cursors[0]])
		window := tokenizer.Vocabulary().Decode(tokens[max(0, len(tokens)-budget):])
		starts[&scripts[i]] = max(0, s.cursors[0]-len(window))
	}
	return starts
}
