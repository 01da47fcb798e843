package main

// benchCmd lists the benchmarks.
type benchCmd struct {
	Typing benchTypingCmd `cmd:"" help:"Time suggestions while someone types, beside llama-server."`
	Engine benchEngineCmd `cmd:"" help:"Time the cpu engine alone, beside llama-bench and the hardware's limits."`
	Sync   benchSyncCmd   `cmd:"" help:"Time syncing, updating and watching a project."`
	Hooks  benchHooksCmd  `cmd:"" help:"Time the index, and each strategy for a token."`
}

func (*benchCmd) Help() string {
	return "Run these on a machine that is doing nothing else.\n\nExample:\n\n\tcompleter bench sync ~/src --megabytes 10"
}
