package session

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

func openPostgres(address string) (*store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, err
	}
	// Pinging finds the connections that a restart of the database closed before a caller's query does.
	always := stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true })
	db := limit(stdlib.OpenDB(*config, always), connections)
	return &store{
		reads: db, writes: db,
		// Otherwise a replica whose machine vanished would hold its session's lock until TCP gave up.
		beforeWrite: "SET LOCAL idle_in_transaction_session_timeout = '60s'",
		skipLocked:  " FOR UPDATE SKIP LOCKED",
		dialect:     goose.DialectPostgres, migration: []goose.ProviderOption{goose.WithSessionLocker(locker)},
	}, nil
}

// passing lists the error codes, and classes of them, after which the same call may succeed.
var passing = []string{
	"08",    // a connection exception
	"25006", // a standby, after a failover
	"25P03", // the timeout that beforeWrite sets
	"40",    // a rollback to resolve a conflict, as with a standby's recovery
	"53300", // too many connections
	"57",    // a shutdown or start, or a statement that was cancelled
}

func classifyPostgres(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		if e.Code == "53100" { // disk_full
			return ErrStoreFull
		}
		if slices.ContainsFunc(passing, func(code string) bool { return strings.HasPrefix(e.Code, code) }) {
			return ErrStoreDown
		}
	}
	_, unreached := errors.AsType[*pgconn.ConnectError](err)
	_, broken := errors.AsType[*net.OpError](err)
	if unreached || broken || pgconn.SafeToRetry(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) {
		return ErrStoreDown
	}
	return nil
}
