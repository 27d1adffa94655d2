"""The files in deploy/ and the workflow. No container is started here."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
import yaml

from beliefscope.collector.cli import _parser
from beliefscope.collector.pipeline.fleet.connection import Connection
from support.server import ROOT, python
from support.valkey_server import PASSWORD, ValkeyServer

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
SECRETS = {"CLICKHOUSE_PASSWORD": "c" * 64, "VALKEY_PASSWORD": PASSWORD, "BELIEFSCOPE_ADMIN_KEY": "a" * 64}
FOR_OTEL = {"BELIEFSCOPE_API_KEY": "k" * 64, "OTHER_OTLP_ENDPOINT": "http://other.invalid:4318"}


def read(path):
    return yaml.safe_load((ROOT / path).read_text())


def instruction(name):
    return json.loads(re.search(rf"^{name} [^\[]*(\[.*)", DOCKERFILE, re.MULTILINE)[1])


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name}, which .ci/run installs where there is micromamba")


def compose(*files, **variables):
    named = [part for file in files for part in ("--file", file)]
    command = [tool("docker-compose"), "--env-file", os.devnull, *named, "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    "files",
    [["deploy/compose.yaml"], ["deploy/compose.yaml", "deploy/compose.otel.yaml"], ["tests/cluster/compose.yaml"]],
)
def test_compose_accepts_the_files_and_they_publish_on_loopback_alone(files):
    done = compose(*files, **SECRETS, **FOR_OTEL)
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"].values()
    assert {port["host_ip"] for each in services for port in each.get("ports", [])} == {"127.0.0.1"}
    mounted = [volume["source"] for each in services for volume in each.get("volumes", []) if volume["type"] == "bind"]
    assert [path for path in mounted if not os.path.isfile(path)] == []


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_secret(missing):
    done = compose("deploy/compose.yaml", **{**SECRETS, missing: ""})
    assert done.returncode != 0
    assert missing in done.stderr


def test_clickhouse_takes_composes_settings_and_gives_each_of_its_logs_a_ttl(tmp_path):
    program = """
        import sys, chdb
        engine = chdb.connect(f"{sys.argv[1]}?config-file={sys.argv[2]}")
        engine.query("SYSTEM FLUSH LOGS")
        logs = "FROM system.tables WHERE database = 'system' AND engine = 'MergeTree'"
        print(engine.query(f"SELECT name, engine_full LIKE '% TTL %toIntervalDay(3)%' {logs}", "TSV"))
    """
    mounted = read("deploy/compose.yaml")["services"]["clickhouse"]["volumes"]
    [config] = [ROOT / "deploy" / each.partition(":")[0] for each in mounted if "/config.d/" in each]
    has_ttl = dict(re.findall(r"(\w+)\t(\d)", python(program, None, tmp_path, config).stdout))
    assert has_ttl == {log.tag: "1" for log in ElementTree.parse(config).getroot()}
    assert {"query_log", "trace_log", "text_log", "metric_log", "asynchronous_metric_log", "part_log"} <= set(has_ttl)


def test_actionlint_accepts_the_workflow():
    done = subprocess.run([tool("actionlint"), ".github/workflows/ci.yml"], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_images_command_parses():
    assert instruction("ENTRYPOINT") == ["beliefscope"]
    assert _parser().parse_args(instruction("CMD")).host == "0.0.0.0"


def test_the_services_commands_parse_and_fit_together():
    commands = {
        name: _parser().parse_args(shlex.split(re.sub(r"\$\{\w+:-(.*?)}", r"\1", service["command"])))
        for name, service in read("deploy/compose.yaml")["services"].items()
        if service["image"] == "beliefscope"
    }
    assert {name: each.role for name, each in commands.items()} == {"ingest": "ingest", "worker": "all"}
    assert commands["ingest"].allow_host == ["ingest"]
    # The workers write it into alerts, and the ingest process must answer to it.
    assert commands["ingest"].public_url == commands["worker"].public_url == "http://localhost:8080"


def test_composes_queue_passes_its_health_check_and_lets_the_workers_in(tmp_path):
    services = json.loads(compose("deploy/compose.yaml", **SECRETS).stdout)["services"]
    queue, url = services["valkey"], services["worker"]["environment"]["BELIEFSCOPE_QUEUE"]
    _, client, *check = queue["healthcheck"]["test"]
    assert "ports" not in queue and url == services["ingest"]["environment"]["BELIEFSCOPE_QUEUE"]
    with ValkeyServer(tmp_path, queue["command"][1:]) as running:
        Connection(url.replace("@valkey:6379", f"@127.0.0.1:{running.port}"), "beliefscope")
        command = [tool(client), "-p", str(running.port), *check]
        assert [subprocess.run(command, env=each).returncode for each in (queue["environment"], {})] == [0, 1]


def test_the_images_health_check_follows_readiness(server):
    _, _, program = instruction("HEALTHCHECK")
    program = program.replace("4318", str(urlsplit(server.url).port))
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    assert subprocess.run([sys.executable, "-c", program.replace("/readyz", "/api/v1/none")]).returncode == 1


def test_the_image_is_given_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["sources"], *wheel["force-include"], project["project"]["readme"], "pyproject.toml"}
    given = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(given) == needed | {"constraints.txt"}


def test_the_collectors_pipelines_name_its_parts_and_queue_on_a_volume():
    config, service = read("deploy/otel-collector.yaml"), read("deploy/compose.otel.yaml")["services"]["otel-collector"]
    for pipeline in config["service"]["pipelines"].values():
        assert pipeline == {kind: list(config[kind]) for kind in ("receivers", "processors", "exporters")}
    for exporter in config["exporters"].values():
        assert exporter["sending_queue"]["storage"] in config["service"]["extensions"]
    assert f"otel-queue:{config['extensions']['file_storage']['directory']}" in service["volumes"]
    assert set(re.findall(r"\$\{env:(\w+)}", json.dumps(config))) == set(service["environment"])


def test_the_workflow_starts_the_cluster_that_it_names():
    job = read(".github/workflows/ci.yml")["jobs"]["store"]["strategy"]["matrix"]["include"][-1]
    cluster = ElementTree.parse(ROOT / "tests/cluster/cluster.xml").find(f"remote_servers/{job['cluster']}")
    shards = {host.text: str(number) for number, shard in enumerate(cluster, 1) for host in shard.iter("host")}
    nodes = read("tests/cluster/compose.yaml")["services"]
    assert shards == {name: nodes[name]["environment"]["SHARD"] for name in job["nodes"].split()}
