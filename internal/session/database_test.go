package session

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"completer/internal/session/storetest"
)

// testdata/version1.db is never written again. Each new migration adds a store of its own beside it.
func TestOpensTheFirstFormat(t *testing.T) {
	saved, err := os.ReadFile("testdata/version1.db")
	must(t, err)
	store := filepath.Join(t.TempDir(), "sessions.db")
	must(t, os.WriteFile(store, saved, 0o600))
	r := open(t, store, Limits{})
	r.holds("shop", files{"cart.py": "total = 2\n", "pkg/__init__.py": ""})
	equal(t, r.upload("shop", files{"cart.py": gone}).Generation, int64(3))
}

func TestRefusesALaterFormat(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		_, err := open(t, store, Limits{}).store.writes.ExecContext(t.Context(),
			"INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)")
		must(t, err)
		if err := Check(t.Context(), store, Limits{}); err == nil || !strings.Contains(err.Error(), "upgrade completer") {
			t.Errorf("got %v", err)
		}
	})
}

func TestBadStoresAreExplained(t *testing.T) {
	dir := t.TempDir()
	foreign := filepath.Join(dir, "notes.txt")
	must(t, os.WriteFile(foreign, bytes.Repeat([]byte("notes\n"), 100), 0o600))
	for store, want := range map[string]string{
		dir: "is a folder", foreign: "not a database", "mysql://u:hunter2@h/db": "postgres://", "postgres://u:hunter2@h:port/db": "parse",
	} {
		err := Check(t.Context(), store, Limits{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", store, err, want)
		}
	}
}

func TestReplicasMayStartTogether(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		var starts sync.WaitGroup
		for range 3 {
			starts.Go(func() {
				if err := Check(t.Context(), store, Limits{}); err != nil {
					t.Error(err)
				}
			})
		}
		starts.Wait()
	})
}

func TestDefaultStoreIsPrivateAndForgets(t *testing.T) {
	data := filepath.Join(t.TempDir(), "a b?#%20")
	t.Setenv("XDG_DATA_HOME", data)
	r := open(t, "", Limits{})
	r.upload("s", files{"a": strings.Repeat("trade_secret\n", 2000)})
	stored := func() (mentions int) {
		entries, err := os.ReadDir(filepath.Join(data, "completer"))
		must(t, err)
		equal(t, len(entries), 3)
		for _, entry := range entries {
			info, err := entry.Info()
			must(t, err)
			if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
				t.Errorf("%s has mode %v", entry.Name(), info.Mode())
			}
			content, err := os.ReadFile(filepath.Join(data, "completer", entry.Name()))
			must(t, err)
			mentions += bytes.Count(content, []byte("trade_secret"))
		}
		return mentions
	}
	equal(t, stored() > 0, true)
	must(t, r.Delete(t.Context(), "t", "s"))
	eventually(t, "the text is gone", func() bool { return stored() == 0 })
}

func TestAReaderDoesNotHoldUpWritersAfterADeletion(t *testing.T) {
	file := filepath.Join(t.TempDir(), "sessions.db")
	r := open(t, file, Limits{})
	r.upload("deleted", files{"a": "x"})
	r.upload("read", files{"a": "x"})
	must(t, r.store.read(t.Context(), key{"t", "read"}, func(snapshot) error {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		must(t, r.Delete(ctx, "t", "deleted"))
		must(t, r.store.scrub(ctx))
		_, err := r.Upload(ctx, "t", "read", files{"a": "y"}.changes())
		return err
	}))
	eventually(t, "the log is emptied", func() bool {
		log, err := os.Stat(file + "-wal")
		return err == nil && log.Size() == 0
	})
}

// Neither a power cut nor a nameless temporary file can be seen from here, so this asks SQLite what is in force.
func TestSQLiteWritesDurablyAndOnlyBesideTheStore(t *testing.T) {
	r := open(t, filepath.Join(t.TempDir(), "sessions.db"), Limits{})
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1", "temp_store": "2"} {
		var got string
		must(t, r.store.writes.QueryRowContext(t.Context(), "PRAGMA "+pragma).Scan(&got))
		equal(t, pragma+" "+got, pragma+" "+want)
	}
}

func TestSweepsDoNotWaitForAnUpload(t *testing.T) {
	r := open(t, storetest.Postgres(t), Limits{})
	for _, name := range []string{"uploading", "used", "idle"} {
		r.upload(name, nil)
	}
	ids := []int64{r.cache.peek(key{"t", "uploading"}).id, r.cache.peek(key{"t", "used"}).id}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	must(t, r.store.write(ctx, func(tx *sql.Tx) error {
		must(t, (&commit{tx: tx}).lockSession(ctx, key{"t", "uploading"}))
		later := time.Now().Add(time.Hour)
		must(t, r.store.markUsed(ctx, ids, later))
		expired, err := r.store.expire(ctx, later)
		equal(t, expired, int64(1))
		return err
	}))
}

func TestPostgresTimeoutsAreWorthRetrying(t *testing.T) {
	r := open(t, storetest.Postgres(t), Limits{})
	for _, timeout := range []string{"idle_in_transaction_session_timeout", "statement_timeout"} {
		err := r.store.write(t.Context(), func(tx *sql.Tx) error {
			_, err := tx.ExecContext(t.Context(), "SET LOCAL "+timeout+" = 1")
			for err == nil {
				time.Sleep(10 * time.Millisecond)
				_, err = tx.ExecContext(t.Context(), "SELECT pg_sleep(0.01)")
			}
			return err
		})
		if !errors.Is(classify(err), ErrStoreDown) {
			t.Errorf("%s: got %v", timeout, err)
		}
	}
}

// A standby that was behind takes over, and gives the next upload the number of one that it never saw.
func TestAGenerationThatIsNumberedAgainIsReadAgain(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		r := open(t, store, Limits{})
		r.upload("s", files{"a": "lost"})
		must(t, r.store.write(t.Context(), func(tx *sql.Tx) error {
			_, filesErr := tx.ExecContext(t.Context(), "UPDATE files SET content = $1", []byte("next\n"))
			_, err := tx.ExecContext(t.Context(), "UPDATE sessions SET updated = updated + 1")
			return errors.Join(filesErr, err)
		}))
		eventually(t, "the index follows", func() bool { return contents(r.index("s"))["a"] == "next\n" })
	})
}

// The folder is a file system of a few megabytes, and the tablespace lies on another. .ci/checks/sessions.sh makes both.
func TestFullDisk(t *testing.T) {
	t.Run("page limit", func(t *testing.T) {
		r := open(t, filepath.Join(t.TempDir(), "sessions.db"), Limits{})
		_, err := r.store.writes.ExecContext(t.Context(), "PRAGMA max_page_count = 100")
		must(t, err)
		fillUp(r)
	})
	t.Run("sqlite", func(t *testing.T) {
		fillUp(open(t, filepath.Join(setting(t, "COMPLETER_TEST_SMALL_DISK"), "sessions.db"), Limits{}))
	})
	t.Run("postgres", func(t *testing.T) {
		fillUp(open(t, storetest.Postgres(t)+"&default_tablespace="+setting(t, "COMPLETER_TEST_SMALL_TABLESPACE"), Limits{}))
	})
}

func setting(t *testing.T, name string) string {
	value := os.Getenv(name)
	if value == "" {
		t.Skip(name + " is not set")
	}
	return value
}

func fillUp(r replica) {
	before := files{"a": "kept", "b": "kept"}
	r.upload("s", before)
	large := files{"a": "changed", "b": gone}
	for i := range 40 {
		var text strings.Builder
		for n := range uint64(10_000) {
			fmt.Fprintf(&text, "%x\n", (n+uint64(i))*0x9E3779B97F4A7C15) // PostgreSQL would compress anything plainer.
		}
		large[fmt.Sprint(i)] = text.String()
	}
	if err := r.try("s", large); !errors.Is(err, ErrStoreFull) {
		r.t.Fatalf("got %v", err)
	}
	r.cache.drop(key{"t", "s"})
	r.holds("s", before)
	r.upload("s", files{"a": "small changes still fit"})
}

// This stops the database that other tests use, so .ci/checks/sessions.sh runs it alone.
func TestWarmSessionsAnswerWhileTheDatabaseRestarts(t *testing.T) {
	script := setting(t, "COMPLETER_TEST_POSTGRES_CONTROL")
	control := func(action string) { must(t, exec.Command("bash", script, action).Run()) }
	r := open(t, storetest.Postgres(t), Limits{})
	r.upload("warm", files{"a": "x"})
	control("stop")
	pollErr := r.poll(t.Context())
	warm, warmErr := r.Index(t.Context(), "t", "warm")
	_, coldErr := r.Index(t.Context(), "t", "cold")
	uploadErr := r.try("warm", files{"a": "lost"})
	control("start")

	must(t, warmErr)
	equal(t, contents(warm), files{"a": "x\n"})
	if pollErr == nil || !errors.Is(coldErr, ErrStoreDown) || !errors.Is(uploadErr, ErrStoreDown) {
		t.Errorf("got %v, %v and %v", pollErr, coldErr, uploadErr)
	}
	control("restart")
	r.upload("warm", files{"b": "y"})
	r.holds("warm", files{"a": "x", "b": "y"})
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Each switch renames a third of the files to paths never seen before, and edits another third.
func TestNothingGrowsOverBranchSwitches(t *testing.T) {
	r := open(t, filepath.Join(t.TempDir(), "sessions.db"), Limits{})
	switchTo := func(branch int) {
		upload := files{}
		for i := range 10 {
			text := strings.Repeat(fmt.Sprintf("name_%03d_%d = 1\n", branch, i), 100)
			upload[fmt.Sprint(branch-1, "/", i)], upload[fmt.Sprint(branch, "/", i)] = gone, text
			upload[fmt.Sprint("edited/", i)], upload[fmt.Sprint("kept/", i)] = text, strings.Repeat("x = 1\n", 250)
		}
		r.upload("s", upload)
	}
	var heap, index, pages [2]int64
	for i, branches := range [][2]int{{0, 10}, {10, 80}} {
		for branch := branches[0]; branch < branches[1]; branch++ {
			switchTo(branch)
		}
		heap[i] = liveHeap()
		_, index[i] = r.Usage()
		must(t, r.store.reads.QueryRowContext(t.Context(), "PRAGMA page_count").Scan(&pages[i]))
	}
	if heap[1]-heap[0] > index[0]/2 || index[1] > index[0]*5/4 || pages[1] > pages[0]*5/4 {
		t.Errorf("after 10 and 80 switches: heap %d, index %d, store pages %d", heap, index, pages)
	}
}
