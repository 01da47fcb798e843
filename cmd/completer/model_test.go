package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"completer/internal/model/hub/hubtest"
	"completer/internal/model/modeltest"
)

// TestModelScripts runs the command against a hub that serves a random CodeGen, in the real one's layout.
func TestModelScripts(t *testing.T) {
	hub := hubtest.New(t, modeltest.Checkpoint(t, "codegen"))
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/model",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HF_ENDPOINT", hub.URL)
			env.Setenv("HF_HOME", env.WorkDir+"/cache")
			env.Setenv("COMPLETER_THREADS", "1")
			env.Setenv("COMPLETER_CACHE_BYTES", "16777216")
			return nil
		},
	})
}
