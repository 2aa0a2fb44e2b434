"""The examples that this suite does not run as they stand, and why. test_not_run.py checks what it can of them."""

BUILDS = "It builds Landfall, as .ci/run has done by now"
CHANGES_THE_MACHINE = "It needs a machine of its own; tests/deploy/package checks the package and its unit"
CLUSTER = "It needs a cluster; tests/deploy/chart installs the chart on a kube-apiserver"
DOCKER = "It needs a Docker daemon and a registry; no test builds the image"

# By how they begin.
COMMANDS = {
    "cargo build --release": BUILDS,
    "cargo install --locked --path crates/landfall": BUILDS,
    "cargo test --workspace": "It is a step of .ci/run",
    "LANDFALL_MODEL_BATCHES=": "It takes 40 minutes; cargo test has a short round",
    "LANDFALL_EXPORTER_SEEDS=": "It builds a release; cargo test has a short round",
    "LANDFALL_SIMULATION_FAULTS=": "It builds a release; cargo test has a short round",
    "tests/with-servers": "It is a step of .ci/run",
    "tests/faults/run ": "It takes 15 minutes; .ci/run has a short campaign",
    "tests/bench/run": "It takes half an hour; .ci/run has the benchmark at a toy size",
    "docker ": DOCKER,
    "cd deploy/docker": DOCKER,
    'echo "PASSWORD=': DOCKER,
    "helm install ": CLUSTER,
    "kubectl ": CLUSTER,
    "sudo ": CHANGES_THE_MACHINE,
    "journalctl -u landfall": CHANGES_THE_MACHINE,
    "LANDFALL__CONNECTIONS__BANK__PASSWORD=": "It names a host; tests/e2e/places.rs loads from an SFTP server",
    "landfall LOAD_ID": "It is no command, but a connection's name in PostgreSQL",
}

# Fenced blocks, by their language.
BLOCKS = {
    "csv": "It is data",
    "json": "It is data",
    "xml": "It is data",
    "python": "It is a hook, which runs when its recipe's sample loads",
    "ini": CHANGES_THE_MACHINE,
    "yaml": CLUSTER,
}


def lists(command):
    return command.text.startswith(tuple(COMMANDS))
