import os
import socket
import tempfile
import uuid
from urllib.parse import urlsplit

import pytest

pytest.register_assert_rewrite("scratch", "effects")

import credentials  # noqa: E402
from scratch import Scratch  # noqa: E402


@pytest.fixture
def scratch(tmp_path):
    return Scratch(tmp_path)


@pytest.fixture
def nowhere():
    """An address on loopback that is held, and refuses every connection. It stands in for the manual's hosts."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def postgres(scratch):
    """Gives the address of a server with the role `loader` and the empty database `shop`, whose owner psql is."""
    server = urlsplit(os.environ["LANDFALL_TEST_POSTGRES_URL"])
    url = server._replace(path="/shop").geturl()
    scratch.environment |= {
        "PGHOST": server.hostname,
        "PGPORT": str(server.port),
        "PGUSER": server.username,
        "PGPASSWORD": server.password,
        "DATABASE_URL": url,
        "OWNER_URL": url,
    }
    scratch.environment["DB_PASSWORD"] = credentials.PASSWORD
    scratch.run(f"psql -c 'CREATE DATABASE shop' -c \"CREATE ROLE loader LOGIN PASSWORD '{credentials.PASSWORD}'\"")
    yield f"{server.hostname}:{server.port}"
    # Dropping a database would wait for a checkpoint.
    used = f"used_{uuid.uuid4().hex}"
    scratch.run(f"psql -c 'ALTER DATABASE shop RENAME TO {used}' -c 'ALTER ROLE loader RENAME TO {used}'")


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """The secrets that the manual's configs name, and the encrypted archive of the page on wrappers."""
    # gpg's agent ends when its folder goes. The path of its socket must be short.
    with tempfile.TemporaryDirectory() as keyring:
        yield credentials.make(Scratch(tmp_path_factory.mktemp("keys")), keyring)
