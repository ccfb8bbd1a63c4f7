"""Make products, each as soon as its inputs are ready, and show progress and the time left."""

import os
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from eigenvox.errors import EigenvoxError
from eigenvox.recipe.launcher import Cancelled, Launcher
from eigenvox.recipe.products import Product, Store
from eigenvox.recipe.workspace import Workspace

PROGRESS_SECONDS = 10
POLL_SECONDS = 0.2
GRID_PRODUCTS = 16  # made at once


def build(products: Sequence[Product], store: Store, launcher: Launcher, say: Callable[[str], None]) -> None:
    waiting = sorted((product for product in products if not product.stamp), key=_seconds, reverse=True)
    spaces = {product: Workspace(product.directory, launcher, product.cost) for product in waiting}
    running: dict[Future[None], Product] = {}
    faults: list[str] = []
    parent, started = os.getppid(), time.monotonic()
    due = started + PROGRESS_SECONDS
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)

    with ThreadPoolExecutor(launcher.cores + 1 if launcher.local else GRID_PRODUCTS) as pool:
        try:
            while True:
                for product in [product for product in waiting if all(needed.stamp for needed in product.inputs)]:
                    waiting.remove(product)
                    running[pool.submit(store.make, product, spaces[product])] = product
                if not running:
                    break
                for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                    faults += _fault(running.pop(future), future)
                if os.getppid() != parent:  # run.sh was killed
                    raise KeyboardInterrupt
                if time.monotonic() > due:
                    say(_progress(spaces, time.monotonic() - started))
                    due = time.monotonic() + max(PROGRESS_SECONDS, (time.monotonic() - started) / 20)
        except BaseException:
            launcher.cancel()
            pool.shutdown(cancel_futures=True)
            raise
    if faults:
        raise EigenvoxError("\n".join(dict.fromkeys(faults)))


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60} h {minutes % 60} min"
        if minutes >= 60
        else f"{minutes} min {rest} s"
        if minutes
        else f"{rest} s"
    )


def _fault(product: Product, future: Future[None]) -> list[str]:
    """Faults in the data wait for the rest of the stage, so that one run names them all."""
    error = future.exception()
    if type(error) is EigenvoxError:
        return [str(error)]
    if isinstance(error, EigenvoxError):
        raise EigenvoxError(f"{product.name}: {error}")
    if error and not isinstance(error, Cancelled):
        raise error
    return []


def _seconds(product: Product) -> float:
    return product.rounds * (product.cost.seconds + 0.3)


def _progress(spaces: dict[Product, Workspace], elapsed: float) -> str:
    done = sum(_seconds(product) * (1 if product.stamp else work.progress()) for product, work in spaces.items())
    share = done / sum(map(_seconds, spaces))
    left = f", about {clock(elapsed * (1 - share) / share)} left" if share > 0.01 else ""
    return f"  {share:.0%} after {clock(elapsed)}{left}"
