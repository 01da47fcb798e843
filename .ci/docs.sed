# Every way in which docs.sh departs from the commands that a page shows, each with its reason.

# Not run.

# .ci/run has run the tests.
/^go test \.\/\.\.\.$/d
# There is no Docker. checks/deploy.sh checks the files.
/^docker /d
# docs.sh has put the same package there.
/^micromamba create -p \.\/llama /d

# Run in another way.

# Nobody is there to interrupt a server or a watch.
s/^(\S*completer serve.*[^&])&?$/serve \1/
s/^completer sync .*--watch/timeout --preserve-status --signal INT 2 & | grep 'has .* files'/
# The peer takes long to compile, so a packaged build stands in. Its server fails on the tiny model's output.
/^completer bench typing /s/ --peer \S+//
s/--peer DIR/--peer llama\/bin/
# The default ports may be taken.
s/:50051/:$port/g
s/:8012/:$((port + 1))/g

# Scaled down from minutes or hours, to a few samples and a tiny model of random weights.

/^completer (eval|tune|lens|bench) /s/$/ --model $tiny/
/^completer eval /s/$/ --count 2 --prompt-tokens 64/
/^completer tune /s/$/ --lines 100 --epochs 60 --from-scratch --prompt-tokens 64/
/^completer lens /s/$/ --fit-tokens 2048 --language-tokens 512/
/^completer bench engine /s/$/ --repeats 1/
/^completer bench (sync|hooks) /s/\/src"(.*)/\/src\/go"\1 --megabytes 1/
s/-bench Cost$/&\/10MB/
/go test .*-bench /s/$/ -benchtime 1x/
/^ghz /s/( --duration \S+)?$/ --duration 1s/
