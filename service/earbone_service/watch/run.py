"""`earbone watch` from start to end."""

import signal
import threading
import time
import traceback
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

import httpx
import uvicorn

from earbone.bundle.store import Store
from earbone.errors import EarboneError, ParameterError
from earbone.malloc import keep_freed_memory
from earbone.predictor import Predictor
from earbone.progress import say
from earbone.scans.database import ScanDatabase, write_scan
from earbone_service.access import Access, is_loopback, listening_socket
from earbone_service.api.settings import Settings
from earbone_service.live.receiver import Receiver
from earbone_service.live.sources import WebSource
from earbone_service.results.export import write_tables
from earbone_service.results.scan_result import ScanResult, shared_bundle, stored_threshold
from earbone_service.watch.config import SiteConfig, read_config
from earbone_service.watch.dashboard import create_app
from earbone_service.watch.destinations import addresses
from earbone_service.watch.outbox import Outbox
from earbone_service.watch.site import Site

_RETRY_S = 10
_QUEUED_BLOCKS = 32  # few, so that audio which waits for its turn is not yet decoded
_TABLES_SHARE = 0.02  # of a core
_LAST_ALERTS_S = 3


def watch_sites(path: Path, host: str | None, models: Path) -> None:
    """Until SIGINT or SIGTERM."""
    config = read_config(path)
    host = host or config.host
    settings = Settings.from_environment()
    access = Access(config.key or settings.api_key, host, settings.allowed_origins)
    if access.key is None and not is_loopback(host):
        raise ParameterError("invalid_setting", f"A dashboard on {host} needs a key. Set `key`, or EARBONE_API_KEY.")
    keep_freed_memory(blocks_under=2**18, in_all=2**20)  # or each thread's pool stays as large as it ever was
    store = Store(models)
    stopping = threading.Event()
    with ExitStack() as stack:
        scans = {}
        for name in config.sites:
            (config.out / name).mkdir(parents=True, exist_ok=True)
            scans[name] = stack.enter_context(write_scan(config.out / name))
        outbox = Outbox(config.out / "outbox.sqlite", config.sites)
        sites = {
            name: Site(name, own, _predictor(own, scans[name], store), scans[name], outbox)
            for name, own in config.sites.items()
        }
        listener = listening_socket(host, config.port)
        server = uvicorn.Server(uvicorn.Config(create_app(sites, outbox, access, store.root), log_level="warning"))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())

        if unheeded := [name for name, own in config.sites.items() if not addresses(own, "bout")]:
            remedy = "For every site, set `webhook` or `notify` above the first [sites.NAME]."
            say(f"No alerts go out for {', '.join(unheeded)}. {remedy}")
        outbox.start()
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        threads = [threading.Thread(target=_follow, args=(site, stopping)) for site in sites.values()]
        for thread in threads:
            thread.start()
        print(
            f"Watching {len(sites)} sites. The dashboard is at http://{host}:{listener.getsockname()[1]}/", flush=True
        )
        try:
            _keep_tables(sites.values(), store.root, stopping)
        finally:
            stopping.set()
            for thread in threads:
                thread.join()
        for site in sites.values():
            _write_tables(site, store.root)
        deadline = time.monotonic() + _LAST_ALERTS_S
        while outbox.waiting() and time.monotonic() < deadline:
            time.sleep(0.05)


def _predictor(config: SiteConfig, scan: ScanDatabase, store: Store) -> Predictor:
    """A site's folder holds one version's scores, so it keeps the version that it began with."""
    earlier = scan.settings
    version = config.version or earlier.get("version") or store.active(config.task)
    is_same = earlier.get("is_live") and (earlier["task"], earlier["version"]) == (config.task, version)
    if "task" in earlier and not is_same:
        cause = f"{scan.folder} holds other scores, of {earlier['task']} {earlier['version']}."
        raise EarboneError("mixed_scan", f"{cause} Move it away, or give the site another name.")
    predictor = Predictor(shared_bundle(store.root, config.task, version)).with_threshold(config.threshold)
    threshold = stored_threshold(predictor.require_events())
    scan.put_settings(
        task=config.task, version=version, is_live=True, threshold=threshold, bout_gap_s=config.bout_gap_s
    )
    scan.commit()
    return predictor


def _follow(site: Site, stopping: threading.Event) -> None:
    """Whatever goes wrong at one site, it is tried again and the others go on."""
    while not stopping.is_set():
        try:
            if site.state.has_ended:
                site.on_wait()
                stopping.wait(1)
                continue
            source = WebSource(httpx.URL(site.config.source), site.state.position)
            with Receiver(source, stopping, _QUEUED_BLOCKS) as receiver:
                site.run(receiver)
            if not stopping.is_set():
                say(f"{site.name}: its source has ended.")
                site.end()
        except Exception as error:
            site.failure = str(error)
            say(f"{site.name}: {error if isinstance(error, EarboneError) else traceback.format_exc()}")
            stopping.wait(_RETRY_S)


def _keep_tables(sites: Collection[Site], models: Path, stopping: threading.Event) -> None:
    written = {site.name: 0 for site in sites}
    while _rest(1, stopping):
        for site in sites:
            if written[site.name] != site.changes and not stopping.is_set():
                written[site.name] = site.changes
                began = time.thread_time()
                _write_tables(site, models)
                _rest((time.thread_time() - began) / _TABLES_SHARE, stopping)


def _rest(duration_s: float, stopping: threading.Event) -> bool:
    """Whether to go on. Waiting on the event would take its lock, which the signal handler needs on this thread."""
    deadline = time.monotonic() + duration_s
    while not stopping.is_set() and time.monotonic() < deadline:
        time.sleep(0.1)
    return not stopping.is_set()


def _write_tables(site: Site, models: Path) -> None:
    try:
        write_tables(ScanResult.read(site.folder, models))
    except (OSError, EarboneError) as error:
        say(f"{site.name}: cannot write its tables: {error}")
