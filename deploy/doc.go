// Package deploy holds the files that deploy the service, and two drills that run it as they do, with real processes
// on loopback. The drills are tests that skip unless .ci/slow/replicas.sh or .ci/slow/overload.sh starts them.
package deploy
