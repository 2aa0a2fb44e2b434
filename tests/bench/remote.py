"""Files on S3 and SFTP, over a slow link: Landfall loads them, and rclone only downloads them."""

import contextlib
import filecmp
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import parquet
from agreement import require_same
from contenders import Contender, Run, measure_without_start_up, output_of
from inputs import Input
from link import slow_link
from programs import NAMES
from servers import variable
from setting import LANDFALL, Setting

ROUND_TRIP_MS = 30
DELETING = 'Landfall, `after_load = "delete"`'
RCLONE = "rclone", "--config", os.devnull, "--quiet"
CONNECTION = "LANDFALL__CONNECTIONS__FAR__"


@dataclass(frozen=True)
class Place:
    url: str
    far: str
    """rclone's name for the folder over the slow link."""
    near: str
    """rclone's name for the same folder without the link, by which the files are put there."""


@contextlib.contextmanager
def bucket() -> Iterator[Place]:
    near, key, secret = variable("S3_ENDPOINT"), variable("S3_KEY_ID"), variable("S3_SECRET")
    folder = f"{variable('S3_BUCKET')}/bench"
    remote = f":s3,provider=Minio,access_key_id={key},secret_access_key={secret},no_check_bucket"
    with slow_link(urlsplit(near).port or 80, ROUND_TRIP_MS) as port:
        far = f"http://127.0.0.1:{port}"
        keys = {"ENDPOINT": far, "ALLOW_HTTP": "true", "ACCESS_KEY_ID": key, "SECRET_ACCESS_KEY": secret}
        with patch.dict(os.environ, {CONNECTION + name: value for name, value in keys.items()}):
            yield Place(f"s3://{folder}", *(f"{remote},endpoint='{url}':{folder}" for url in (far, near)))


@contextlib.contextmanager
def sftp_folder() -> Iterator[Place]:
    user, key, folder = variable("SFTP_USER"), variable("SFTP_KEY_FILE"), f"{variable('SFTP_ROOT')}/bench"
    keys = {"PRIVATE_KEY": Path(key).read_text(), "HOST_KEY": variable("SFTP_HOST_KEY")}
    with (
        slow_link(int(variable("SFTP_PORT")), ROUND_TRIP_MS) as port,
        patch.dict(os.environ, {CONNECTION + name: value for name, value in keys.items()}),
    ):
        remote = f":sftp,host=127.0.0.1,port={port},user={user},key_file='{key}',shell_type=none,disable_hashcheck"
        yield Place(f"sftp://{user}@127.0.0.1:{port}{folder}", f"{remote}:{folder}", folder)


def put_in_place(setting: Setting, source: Input, place: Place) -> None:
    """The files keep their old times, so that nobody waits for them to hold still."""
    setting.clear_output()
    for file in source.files:
        old = shutil.copy(file, setting.output)
        os.utime(old, (1_700_000_000, 1_700_000_000))
    output_of([*RCLONE, "sync", "--transfers", "16", str(setting.output), place.near])


def run_landfall(setting: Setting, source: Input, place: Place, build: str, *arguments: str) -> Run:
    setting.clear_output()
    return setting.load(build, source, str(setting.output), "-o", "connection=far", *arguments, url=place.url)


def run_deleting(setting: Setting, source: Input, place: Place) -> Run:
    run = run_landfall(setting, source, place, LANDFALL, "-o", "after_load=delete")
    require_same("files were left", output_of([*RCLONE, "lsf", place.near]), "")
    output_of([*RCLONE, "copy", "--transfers", "16", str(source.path), place.near])
    return run


def run_rclone(setting: Setting, place: Place, *flags: str) -> Run:
    setting.clear_output()
    # Without these it would ask again for each file's time, and read each download again to hash it.
    bare = "--no-check-dest", "--use-server-modtime", "--ignore-checksum", "--inplace"
    return measure_without_start_up(
        [*RCLONE, "copy", *bare, *flags, place.far, str(setting.output)], [*RCLONE, "version"]
    )


def verify_copies(setting: Setting, source: Input) -> int:
    differing = [file.name for file in source.files if not filecmp.cmp(file, setting.output / file.name, shallow=False)]
    require_same("rclone copied other bytes", differing, [])
    return source.size


def contenders(setting: Setting, source: Input, place: Place, *rclone_flags: str) -> list[Contender]:
    put_in_place(setting, source, place)
    ours = setting.landfall(partial(run_landfall, setting, source, place), partial(parquet.verify, setting, source))
    run = partial(run_rclone, setting, place, *rclone_flags)
    rclone = Contender(NAMES["rclone"], run, partial(verify_copies, setting, source))
    return [*ours, rclone] if setting.chosen("rclone") else ours


def deleting(setting: Setting, source: Input, place: Place) -> Contender:
    run = partial(run_deleting, setting, source, place)
    return Contender(DELETING, run, partial(parquet.verify, setting, source, DELETING))
