"""Runs an author's plain `def` in a thread, so that it may block."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from trueup.kube.client.client import Client
from trueup.kube.model.objects import R, Resource
from trueup.runtime.context import Context
from trueup.runtime.definitions import Reconcile
from trueup.runtime.leadership.fence import FENCE, JointFence
from trueup.runtime.outcomes import NotLeaderError, Requeue, TemporaryError
from trueup.runtime.watching.cache import Cache

if TYPE_CHECKING:
    from trueup.runtime.settings import Settings
    from trueup.runtime.telemetry.logs import Logger

T = TypeVar("T")


class Blocking:
    """Stands for an object of the event loop in a thread. Each call runs on the loop, and is waited for."""

    def __init__(self, target: object, loop: asyncio.AbstractEventLoop, over: threading.Event) -> None:
        self._target, self._loop, self._over = target, loop, over

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._target, name)
        with contextlib.suppress(RuntimeError):
            if asyncio.get_running_loop() is self._loop:
                return found  # The function was a plain wrapper, and its coroutine now runs on the loop.
        return functools.partial(self._call, found) if inspect.ismethod(found) else self._wrapped(found)

    def _call(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        async def call() -> Any:
            if self._over.is_set():
                raise NotLeaderError("the pass that this thread belongs to has ended")
            result = method(*args, **kwargs)
            return await result if inspect.isawaitable(result) else result

        return self._wrapped(asyncio.run_coroutine_threadsafe(call(), self._loop).result())

    def _wrapped(self, value: object) -> Any:
        return Blocking(value, self._loop, self._over) if isinstance(value, Cache | Client) else value


class SyncContext(Blocking):
    """The Context of a plain `def` reconciler. It has the same methods, and none of them is awaited."""

    if TYPE_CHECKING:
        log: Logger
        settings: Settings

        def get(self, kind: type[R], name: str, namespace: str | None = None) -> R | None: ...
        def cache(self, kind: type[R]) -> Cache[R]: ...
        def apply(self, child: R) -> R: ...
        def use(self, kind: type[T]) -> T: ...
        def event(self, reason: str, message: str, *, warning: bool = False) -> None: ...
        def ready(self, reason: str, message: str = "") -> None: ...
        def reconciling(self, reason: str, message: str) -> None: ...
        def stalled(self, reason: str, message: str) -> None: ...
        def condition(self, type: str, holds: bool | None, reason: str, message: str = "") -> None: ...


SyncReconcile: TypeAlias = Callable[[R, SyncContext], Requeue | None]


def is_plain_def(function: Callable[..., Any]) -> bool:
    """A lambda, a callable object and a wrapper of an `async def` are taken to return a coroutine."""
    while isinstance(function, functools.partial):
        function = function.func
    inner = inspect.unwrap(function)
    is_def = inspect.isfunction(inner) or inspect.ismethod(inner)
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(inner)
    return is_def and not is_async and inner.__name__ != "<lambda>"


async def call_in_thread(
    function: Callable[[Any, Any], Any], obj: Resource, ctx: object, on_end: Callable[[], None] = lambda: None
) -> Any:
    """A thread cannot be cancelled. Once nobody waits for it, its context and `ensure_leader` raise."""
    over, fence = threading.Event(), JointFence(*filter(None, [FENCE.get()]))
    blocking, done = SyncContext(ctx, asyncio.get_running_loop(), over), Future[Any]()
    done.set_running_or_notify_cancel()

    def work() -> None:
        FENCE.set(fence)
        try:
            with contextlib.ExitStack() as ending:
                ending.callback(on_end)
                result = function(obj, blocking)
        except Exception as error:
            # A Future cannot carry StopIteration.
            done.set_exception(RuntimeError(repr(error)) if isinstance(error, StopIteration) else error)
        except BaseException as error:
            done.set_exception(RuntimeError(f"the function raised {type(error).__name__}"))
        else:
            done.set_result(result)

    # A daemon, so that one that hangs does not keep the process from ending.
    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    try:
        result = await asyncio.wrap_future(done)
        return await result if inspect.isawaitable(result) else result
    finally:
        over.set()
        fence.close()


def as_async(function: Reconcile[R] | SyncReconcile[R]) -> Reconcile[R]:
    if not is_plain_def(function):
        return function  # type: ignore[return-value]

    needs_loop = False

    async def reconcile(obj: R, ctx: Context) -> Any:
        nonlocal needs_loop
        busy, key = ctx._state.in_threads, obj.key
        if key in busy:
            raise TemporaryError("the thread of an earlier pass is still running", reason="StillRunning")
        if not needs_loop:
            busy.add(key)
            try:
                return await call_in_thread(function, obj, ctx, lambda: busy.discard(key))
            except RuntimeError as error:
                # A `def` that returns a task or a future was a valid reconciler before threads were.
                if not re.search("no (running|current) event loop", str(error)):
                    raise
                needs_loop = True
        return await cast(Reconcile[R], function)(obj, ctx)

    return reconcile
