"""What can be checked of the examples that are not run."""

import re

import commands
import completion
import manual
import not_run
import pytest
import yaml

LISTED = [command for command in commands.ALL if not_run.lists(command)]


def having(pattern):
    """Each listed command that has the pattern, with all its matches."""
    found = [pytest.param(re.findall(pattern, it.text), id=str(it)) for it in LISTED if re.search(pattern, it.text)]
    assert found, f"no command has {pattern}"
    return found


def unknown_keys(values, known):
    # An empty table of the chart takes any key.
    if not (isinstance(values, dict) and known):
        return []
    inner = [unknown for key in values.keys() & known for unknown in unknown_keys(values[key], known[key])]
    return [*values.keys() - known, *inner]


@pytest.fixture(scope="module")
def chart_values():
    return yaml.safe_load(manual.read("deploy/helm/landfall/values.yaml"))


def test_each_fenced_block_is_of_a_language_that_is_run_or_listed():
    assert {code.kind for code in manual.CODE} - {"span", "indented"} == {"sh", "sql", "toml", *not_run.BLOCKS}


def test_each_listed_command_is_still_in_the_manual():
    assert [start for start in not_run.COMMANDS if not any(it.text.startswith(start) for it in LISTED)] == []


@pytest.mark.parametrize("paths", having(r"(?<![\w/])(?:config|crates|deploy|tests)/[\w./-]+"))
def test_the_paths_in_the_repository_exist(paths):
    assert [path for path in paths if not (manual.ROOT / path).exists()] == []


@pytest.mark.parametrize("inner", having(r"(?:exec landfall|--|-u landfall) (landfall .*)"))
def test_the_command_in_a_container_or_under_sudo_parses(inner, scratch):
    assert "Usage: landfall " in scratch.run(f"{inner[0].replace(' /', ' ')} --help")


@pytest.mark.parametrize("variables", having(r"-e (LANDFALL__\w+=(?:\"[^\"]*\"|\S+))"))
def test_the_variables_for_a_container_are_keys_of_the_config(variables, scratch):
    scratch.write({"landfall.toml": completion.toml({"sinks": {"warehouse": completion.SQLITE}})})
    assert "The config is valid" in scratch.run(f"{' '.join(variables)} landfall check --offline")


@pytest.mark.parametrize("command", having(r"^LANDFALL__.* landfall .*sftp://.*"))
def test_the_load_from_a_server_gets_as_far_as_connecting(command, scratch, nowhere):
    ran = scratch.attempt(completion.at_host(command[0], nowhere))
    assert ran.returncode == 1 and "refused the connection" in ran.stderr


@pytest.mark.parametrize("names", having(r"--set(?:-file)? ([\w.]+)="))
def test_the_values_that_helm_sets_are_the_charts(names, chart_values):
    for name in names:
        value = None
        for key in reversed(name.split(".")):
            value = {key: value}
        assert unknown_keys(value, chart_values) == []


@pytest.mark.parametrize("example", manual.of_kind("yaml"), ids=str)
def test_the_values_in_yaml_are_the_charts(example, chart_values):
    assert unknown_keys(yaml.safe_load(example.text), chart_values) == []
