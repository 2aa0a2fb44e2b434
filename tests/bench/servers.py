"""What tests/with-servers says about the servers that it has started."""

import os


def variable(name: str) -> str:
    value = os.environ.get(f"LANDFALL_TEST_{name}")
    if value is None:
        raise SystemExit(
            f"LANDFALL_TEST_{name} is not set; run this under tests/with-servers, with its server in SERVERS"
        )
    return value
