"""`rayfix survey`: connect to the gateway, settle which tag is carried, and hold the dialogue."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from rayfix.enrolment.enrolling import TagSender
from rayfix.errors import RayfixError
from rayfix.records import Record, Run
from rayfix.site.lookup import folder_of
from rayfix.site.names import Names
from rayfix.site.schema import Site
from rayfix.site.store import SiteFile
from rayfix.sources import SourceOptions, open_session
from rayfix.surveying.file import SurveyFile
from rayfix.surveying.recorder import Recorder
from rayfix.surveying.terminal import Dialogue, say


def survey(
    site: Site,
    source: SourceOptions,
    tag: str | None,
    seconds: float,
    room_seconds: float,
    read_line: Callable[[], str],
) -> None:
    if source.replay:
        raise RayfixError("a survey needs live radios, to know where you stand as each reading is taken: drop --replay")
    if not site.anchors:
        raise RayfixError(
            f"site {site.name} has no anchors: add them to its site.toml, or place them in `rayfix serve`"
        )
    carried = _carried_tag(site, tag, read_line)
    file, store = SurveyFile(folder_of(site)), SiteFile(folder_of(site))
    recorder, connected = Recorder(file, lambda: store.site), threading.Event()

    def notice_gateway(records: list[Record]) -> None:
        for run in (record for record in records if isinstance(record, Run)):
            if len(source.ports) < 2 and (unknown := set(site.anchor_ids) - set(run.legend.anchors)):
                remedy = (
                    "train again, or leave out --on-host" if source.on_host and not source.ports else "flash it again"
                )
                say(f"The gateway doesn't know {', '.join(sorted(unknown))}: to survey with that, {remedy}.")
            connected.set()

    # As a visitor, so that the fixes which the gateway holds are left for a command that logs them.
    session = open_session(replace(source, visiting=True), None, site, [recorder, notice_gateway])
    with ThreadPoolExecutor(1) as pool:
        running: Future[None] = pool.submit(session.run)
        running.add_done_callback(lambda _: connected.set())
        try:
            TagSender(session).send(site)
            connected.wait()
            if not running.done():
                dialogue = Dialogue(store, file, recorder, carried, seconds, room_seconds)
                dialogue.run(lambda: "" if running.done() else read_line())
        finally:
            session.stop()
        running.result()
    if file.revision:
        say(f"\nSaved in {file.path}. Next: rayfix train {folder_of(site)} -o {folder_of(site) / 'model.rayfix'}")


def _carried_tag(site: Site, named: str | None, read_line: Callable[[], str]) -> str:
    if not site.tags:
        raise RayfixError(f"site {site.name} lists no tag to carry: add one with `rayfix enrol`, or in `rayfix serve`")
    if named is None and len(site.tags) > 1:
        say(f"Which tag do you carry? ({', '.join(site.tag_ids)}) ", end="")
        named = read_line().strip()
    index = 0 if named is None else Names(site.tag_ids).index(named)
    if index < 0:
        raise RayfixError(f"site {site.name} lists no tag {named!r}: give --tag one of {', '.join(site.tag_ids)}")
    return site.tag_ids[index]
