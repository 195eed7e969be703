"""The connection to SQLite or PostgreSQL. It is opened on first use, and never blocks the event loop."""

import asyncio
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, inspect, make_url

from specseek.errors import InputError, UnavailableError
from specseek.settings import DATABASE, DATABASE_REQUIRED, Config, expand_home, home_dir, is_unfilled, make_private
from specseek.store.tables import REVISION

P = ParamSpec("P")
T = TypeVar("T")

_WAIT_SECONDS = 20
_POSTGRES_CONNECTIONS = 6
_MIGRATION_LOCK = 0x73706563
_alembic_in_use = threading.Lock()  # its `op` and `context` are globals


class Database:
    def __init__(self, config: Config) -> None:
        self.url = _url_of(config)
        self._file = Path(self.url.database or "") if self.url.get_backend_name() == "sqlite" else None
        self._name = str(self._file or self.url.set(query={}))  # str() hides the password, unless the query has it
        # SQLite allows one writer at a time. Queueing for one thread is faster than waiting for SQLite's lock.
        self._threads = ThreadPoolExecutor(1 if self._file else _POSTGRES_CONNECTIONS, "specseek-database")
        self._opening = threading.Lock()
        self._engine: Engine | None = None
        self._closed = False

    @property
    def folder(self) -> Path | None:
        """The folder of the SQLite file. None for PostgreSQL."""
        return self._file.parent if self._file else None

    @property
    def exists(self) -> bool:
        """False if the SQLite file does not exist yet, so that a read would create it."""
        return self._file is None or self._file.exists()

    @contextmanager
    def transaction(self, *, write: bool = True, durable: bool = False) -> Iterator[Connection]:
        """A `durable` transaction survives a power cut. On SQLite, the others are faster and survive only a crash."""
        try:
            with self._open().connect() as connection, connection.begin():
                if self._file:
                    driver: Any = connection.connection.driver_connection
                    driver.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                    driver.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                elif write:
                    # A replica that freezes here must not hold the audit's lock and block the others.
                    connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10s'")
                else:
                    connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                yield connection
        except exc.IntegrityError:
            raise
        except (exc.DBAPIError, exc.TimeoutError, sqlite3.Error) as error:
            raise self._unavailable(str(getattr(error, "orig", error))) from None

    async def read(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.transact(lambda connection: work(connection, *args, **kwargs), write=False)

    async def write(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.transact(lambda connection: work(connection, *args, **kwargs))

    def close(self) -> None:
        self._closed = True
        self._threads.shutdown(wait=False)
        if self._engine:
            self._engine.dispose()

    async def transact(self, work: Callable[[Connection], T], **how: bool) -> T:
        """Runs `work` in one `transaction`, in a thread."""

        def in_thread() -> T:
            with self.transaction(**how) as connection:
                return work(connection)

        if self._closed:
            raise self._unavailable("this process is stopping")
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, in_thread)
        except TimeoutError:
            raise self._unavailable(f"no answer in {_WAIT_SECONDS} s") from None

    def _open(self) -> Engine:
        with self._opening:
            if self._engine is None:
                engine = self._sqlite_engine(self._file) if self._file else self._postgres_engine()
                try:
                    self._bring_up_to_date(engine)
                except BaseException:
                    engine.dispose()
                    raise
                self._engine = engine
            return self._engine

    def _sqlite_engine(self, file: Path) -> Engine:
        try:
            make_private(file.parent)
            if not file.exists():  # closing a file that this process has open elsewhere would drop SQLite's locks
                file.touch(mode=0o600)
        except OSError as error:
            raise self._unavailable(error.strerror or str(error)) from None
        engine = create_engine(self.url, connect_args={"timeout": 10, "isolation_level": None})
        event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA secure_delete=FAST"))
        return engine

    def _postgres_engine(self) -> Engine:
        defaults = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10, "client_encoding": "utf8"}
        arguments = {name: value for name, value in defaults.items() if name not in self.url.query}
        # A prepared statement belongs to one session, and behind PgBouncer each transaction may get another.
        arguments["prepare_threshold"] = None
        try:
            return create_engine(self.url, connect_args=arguments, pool_size=_POSTGRES_CONNECTIONS, pool_pre_ping=True)
        except ImportError:
            reason = "PostgreSQL's driver is not installed."
            raise UnavailableError("database_unavailable", reason, "Run `pip install 'specseek[postgres]'`.") from None

    def _bring_up_to_date(self, engine: Engine) -> None:
        with engine.connect() as connection:
            known = inspect(connection).has_table("alembic_version")
            revision = connection.exec_driver_sql("SELECT * FROM alembic_version").scalar() if known else None
        if revision == REVISION:
            return
        if revision and revision > REVISION:
            reason = f"The database {self._name} was made by a newer specseek."
            raise UnavailableError("database_too_new", reason, "Upgrade specseek here too.")

        import alembic.command
        import alembic.config
        from filelock import FileLock

        lock: AbstractContextManager[object] = FileLock(f"{self._file}.lock") if self._file else nullcontext()
        with _alembic_in_use, lock, engine.connect() as connection:
            if self._file:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            settings = alembic.config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            alembic.command.upgrade(settings, "head")
            connection.commit()

    def _unavailable(self, cause: str) -> UnavailableError:
        first_line = cause.strip().partition("\n")[0].rstrip(".")
        return UnavailableError(
            "database_unavailable",
            f"The database {self._name} cannot be used: {first_line}.",
            "No request is sent without its audit record. Try again when the database is back.",
        )


def _url_of(config: Config) -> URL:
    from_environment = os.environ.get(DATABASE)
    if is_unfilled(DATABASE) or (os.environ.get(DATABASE_REQUIRED) and not from_environment):
        reason = f"{DATABASE} was not filled in, so runs and the audit would go to another database."
        raise InputError("config_invalid", reason, "Set it where the MCP client starts, or in the client's entry.")
    place = from_environment or config.database or str(home_dir() / "specseek.db")
    if "://" in place:
        try:
            url = make_url(place)
        except (exc.ArgumentError, ValueError):
            url = URL.create("unknown")
        # The host has part of the password, which must not appear in an error or a DNS query.
        if "@" in (url.host or ""):
            reason = "The password in `database` or SPECSEEK_DATABASE holds an @."
            raise InputError("config_invalid", reason, "Write it as %40.")
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
            action = "Give the path of an SQLite file, or postgresql://USER:PASSWORD@HOST:PORT/NAME."
            raise InputError("config_invalid", "`database` or SPECSEEK_DATABASE names no usable database.", action)
        place = str(url.database)
    file = expand_home(place).absolute() if from_environment else config.locate(place)
    return URL.create("sqlite", database=str(file))
