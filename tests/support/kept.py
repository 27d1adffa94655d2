"""What earlier releases stored, as scripts/keep_data.py kept it."""

import tarfile

from support.server import ROOT

KEPT = ROOT / "tests" / "kept"


def unpacked(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extraction_filter = getattr(tarfile, "tar_filter", None)
        packed.extractall(folder)
    return folder
