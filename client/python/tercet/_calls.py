"""Python handles Ctrl-C only between its own steps, so each call of the SDK gets a thread."""

import atexit
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, Protocol, TypeVar

from . import _native
from ._errors import BadInputError, Error

Result = TypeVar("Result")


class _Handle(Protocol):
    def close(self) -> None: ...


Handle = TypeVar("Handle", bound=_Handle)


class Call(Generic[Result]):
    def __init__(self, work: Callable[[_native.Stop], Result]) -> None:
        self.outcome: Future[Result] = Future()
        self._stop = _native.Stop()
        self._predecessors = _native.Predecessors()  # The replies of the thread that calls.
        self._is_cancelled = False
        self.thread = threading.Thread(target=self._run, args=(work,), name="tercet", daemon=True)

    def _run(self, work: Callable[[_native.Stop], Result]) -> None:
        try:
            self._predecessors.adopt()
            self.outcome.set_result(work(self._stop))
        except BaseException as error:
            is_the_stop = self._is_cancelled and not isinstance(error, Error)
            self.outcome.set_exception(BadInputError("the call was cancelled") if is_the_stop else error)

    def cancel(self) -> None:
        self._is_cancelled = True
        self._stop.request()

    def wait(self) -> Result:
        try:
            return self.outcome.result()
        finally:
            self.cancel()


class Session:
    """All that one client has open or running."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._handles: weakref.WeakSet[_Handle] = weakref.WeakSet()
        self._calls: weakref.WeakSet[Call[object]] = weakref.WeakSet()
        self._is_closed = False
        _sessions.add(self)

    def own(self, handle: Handle) -> Handle:
        with self._lock:
            self._handles.add(handle)
        return handle

    def start(self, work: Callable[[_native.Stop], Result]) -> Call[Result]:
        call = Call(work)
        call.outcome.add_done_callback(lambda _: self)  # A running call keeps its session for _close_all().
        with self._lock:
            if self._is_closed:
                raise BadInputError("the client is closed. Use its models and collections within its `with`.")
            self._calls.add(call)  # type: ignore[arg-type]
            try:
                call.thread.start()
            except BaseException:
                call.cancel()
                raise
        return call

    def run(self, work: Callable[[_native.Stop], Result]) -> Result:
        return self.start(work).wait()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            calls = list(self._calls)
        for call in calls:
            call.cancel()
        for call in calls:
            if call.thread.ident is not None:
                call.thread.join()
        for handle in list(self._handles):
            handle.close()


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """No thread may be inside the SDK while Python shuts down."""
    for session in list(_sessions):
        session.close()
