"""An execution as one page that needs no server: its proof is embedded, as far as there is room."""

from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Sequence

from sensorgate.model.sensor_run import Proof
from sensorgate.render.html import pages
from sensorgate.render.html.media import media_type
from sensorgate.render.html.story import Story

PROOF_BYTES = 15_000_000
FINDINGS_SHOWN = 2_000


def render(stories: Sequence[Story], read_proof: Callable[[str], bytes | None]) -> str:
    """`read_proof` gives a proof file by its SHA-256."""
    listed = [file for story in stories for row in story.latest.sensor_runs for file in row.evidence.proof]
    embedded: dict[Proof, str] = {}
    absent: dict[Proof, str] = {}
    room = PROOF_BYTES
    # The smallest go first, so that one long video does not crowd out every screenshot.
    for file, copies in sorted(Counter(listed).items(), key=lambda item: item[0].bytes):
        if file.bytes * copies > room:
            absent[file] = f"left out: a report embeds {PROOF_BYTES // 10**6} MB of proof; `sensorgate serve` shows all"
        elif (content := read_proof(file.sha256)) is None:
            absent[file] = "no longer in blob storage"
        else:
            embedded[file] = f"data:{media_type(file.name)};base64,{b64encode(content).decode()}"
            room -= file.bytes * copies
    return pages.render(
        "execution", served=False, stories=stories, shown=FINDINGS_SHOWN, embedded=embedded, absent=absent
    )
