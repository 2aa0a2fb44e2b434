"""Makes a whole config of a TOML example, adding only what it leaves out."""

import datetime
import json
import re
import tomllib

from credentials import PASSWORD
from scratch import rerooted

SECTIONS = {"alerts", "connections", "console", "limits", "log", "runtime", "scan", "sinks", "sources", "state"}
SQLITE = {"type": "sqlite", "url": "sqlite://warehouse.db"}
SERVER = re.compile(r"""\b((?:sftp|postgres|kafka|https?)://(?:[^/@"'\s]*@)?)[^/"'\s]+""")


def parse(text):
    example = tomllib.loads(rerooted(text))
    # `sinks` is also a key of a source, where it is not a table.
    is_whole = any(key in SECTIONS and isinstance(value, dict) for key, value in example.items())
    return example if is_whole else {"sources": {"orders": example}}


def roots(config):
    """The sources and templates that inherit no keys."""
    tables = [*config["sources"].values(), *config.get("templates", {}).values()]
    return [table for table in tables if "extends" not in table]


def at_host(text, host):
    return SERVER.sub(lambda url: url[1] + host, text)


def whole(text, host):
    """Every server and cloud is at `host`."""
    config = parse(at_host(text, host))
    sources, sinks, connections = (config.setdefault(key, {}) for key in ("sources", "sinks", "connections"))
    # A connection's keys are judged by the kind of place that uses it.
    for name, connection in connections.items():
        if "browse" in connection:
            sources[f"of_{name}"] = {"url": connection["browse"], "connection": name}
    if not sources:
        sources["orders"] = {"sinks": list(sinks) or ["warehouse"]}
    for source in roots(config):
        source.setdefault("url", "inbox")
        for sink in [] if "split" in source else source.setdefault("sinks", ["warehouse"]):
            sinks.setdefault(sink, SQLITE)
    splits = [source["split"] for source in sources.values() if "split" in source]
    for user in [*sources.values(), *sinks.values(), *splits]:
        if "connection" in user:
            complete_connection(connections.setdefault(user["connection"], {}), user.get("url") or user["to"], host)
    return config


def complete_connection(connection, url, host):
    if url.startswith("s3:"):
        keys = connection or {"access_key_id": PASSWORD, "secret_access_key": PASSWORD}
        connection |= keys | {"endpoint": f"http://{host}", "allow_http": True}
    elif url.startswith("sftp:") and not connection:
        connection["password"] = PASSWORD


def local(text):
    """Its sources and splits are in local folders, and its sinks are one SQLite database."""
    config = {key: tables for key, tables in parse(text).items() if key in ("sources", "templates")}
    for source in roots(config):
        source.setdefault("url", "inbox")
        source["settle"] = "0s"
        if "split" not in source:
            source["sinks"] = ["warehouse"]
        for table in (source, source.get("split", {})):
            table.pop("connection", None)
            for key in table.keys() & {"url", "to", "move_to", "move_failed_to"}:
                table[key] = re.sub(r"^\w+:(//[^/]*)?/|^/", "", table[key])
    return config | {"sinks": {"warehouse": SQLITE}}


def toml(config):
    def spelled(value):
        match value:
            case dict():
                return "{" + ", ".join(f"{json.dumps(key)} = {spelled(item)}" for key, item in value.items()) + "}"
            case list():
                return "[" + ", ".join(map(spelled, value)) + "]"
            case datetime.date():
                return value.isoformat()
        return json.dumps(value, ensure_ascii=False)

    return "".join(f"{key} = {spelled(value)}\n" for key, value in config.items())
