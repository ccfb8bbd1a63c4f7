#!/usr/bin/env python3
"""Download Mini LibriSpeech (OpenSLR resource 31, CC BY 4.0, about 450 MB).

Each part is checked, and unpacked as OUT/PART/LibriSpeech/PART. A part that is there is not fetched again.
"""

import bootstrap

import hashlib
import http.client
import shutil
import tarfile
import tempfile
import urllib.request
from pathlib import Path, PurePosixPath
from typing import IO, Annotated

from eigenvox import log
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.store.directories import new_directory

TIMEOUT_SECONDS = 60
CHUNK_BYTES = 2**20
REPORT_EVERY = 25  # chunks


def main(
    out: Annotated[Path, "where the parts go"],
    *,
    url: Annotated[str, "where the archives are; a mirror or file:///..."] = "https://www.openslr.org/resources/31",
    train_md5: Annotated[str, "the MD5 sum of train-clean-5.tar.gz"] = "5df7d4e78065366204ca6845bb08f490",
    dev_md5: Annotated[str, "the MD5 sum of dev-clean-2.tar.gz"] = "6d7ab67ac6a1d2c993d050e16d61080d",
) -> None:
    for part, md5 in ("dev-clean-2", dev_md5), ("train-clean-5", train_md5):
        if not (out / part / "LibriSpeech" / part).is_dir():
            with new_directory(out / part) as folder, tempfile.TemporaryFile(dir=folder) as archive:
                address = f"{url.rstrip('/')}/{part}.tar.gz"
                if (found := fetch(address, archive)) != md5.lower():
                    raise EigenvoxError(f"{address} arrived damaged (MD5 {found}, not {md5}): try again")
                archive.seek(0)
                unpack(address, archive, folder)


def fetch(address: str, archive: IO[bytes]) -> str:
    """Copy a download into a file, and give its MD5 sum."""
    log.info(f"downloading {address}")
    digest = hashlib.md5(usedforsecurity=False)
    try:
        with urllib.request.urlopen(address, timeout=TIMEOUT_SECONDS) as response:
            for count, chunk in enumerate(iter(lambda: response.read(CHUNK_BYTES), b""), 1):
                archive.write(chunk)
                digest.update(chunk)
                if count % REPORT_EVERY == 0:
                    log.info(f"  {count} MiB")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise EigenvoxError(f"cannot download {address} ({error}): try again, or use a mirror") from None
    return digest.hexdigest()


def unpack(address: str, archive: IO[bytes], folder: Path) -> None:
    """Unpack only plain files that stay inside the folder."""
    try:
        with tarfile.open(fileobj=archive) as tar:
            for member in (member for member in tar if not member.isdir()):
                name = PurePosixPath(member.name)
                inside = member.isfile() and not name.is_absolute() and ".." not in name.parts
                if not inside or not (content := tar.extractfile(member)):
                    raise EigenvoxError(f"{address} holds {name}, which is a link or lies outside its folder")
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("wb") as stream:
                    shutil.copyfileobj(content, stream)
    except (tarfile.TarError, EOFError):
        raise EigenvoxError(f"{address} is not a whole tar archive") from None


if __name__ == "__main__":
    run(main)
