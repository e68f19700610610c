"""No Docker engine is used: Compose reads the file, and its commands run as local processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from pgsched._dev import PrivatePostgres
from support import Database, free_port, require_program, wait_for, with_parts

ROOT = Path(__file__).parents[2]


@pytest.fixture
def services():
    return read_services()


def read_services(*options):
    compose = [require_program("docker-compose"), "--env-file", os.devnull, *options]
    done = subprocess.run(
        [*compose, "config", "--format=json"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def status(url, **headers):
    try:
        return httpx.get(url, headers=headers, trust_env=False).status_code
    except httpx.TransportError:
        return None


def test_compose_accepts_the_file_and_it_is_safe_to_scale(services):
    published = {name: service.get("ports", []) for name, service in services.items()}
    assert {name: [port["host_ip"] for port in ports] for name, ports in published.items()} == {
        "postgres": ["127.0.0.1"],
        "dashboard": ["127.0.0.1"],
        "migrate": [],
        "worker": [],
    }
    assert [volume["target"] for volume in services["postgres"]["volumes"]] == [
        "/var/lib/postgresql"
    ]
    assert services["migrate"]["depends_on"]["postgres"]["condition"] == "service_healthy"
    assert services["migrate"]["restart"] == "no"
    worker = services["worker"]
    assert worker["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
    assert int(worker["stop_grace_period"].removesuffix("s")) > 26


def test_the_citus_profile_joins_its_nodes_before_it_migrates(services):
    added = {k: v for k, v in read_services("--profile=citus").items() if k not in services}
    assert {name: sorted(service.get("depends_on", [])) for name, service in added.items()} == {
        "citus": [],
        "citus-node-1": [],
        "citus-node-2": [],
        "citus-join": ["citus", "citus-node-1", "citus-node-2"],
        "citus-migrate": ["citus-join"],
        "citus-worker": ["citus-migrate"],
    }
    assert "@citus:" in added["citus-worker"]["environment"]["PGSCHED_DATABASE_URL"]
    assert not any("ports" in service for service in added.values())


def test_the_files_commands_migrate_run_jobs_and_serve_the_dashboard(services, spawn, tmp_path):
    shutil.copytree(ROOT / "examples/shop", tmp_path / "examples/shop")

    def start(name, *, check=False, port=None):
        """Only addresses change: each container would have a network of its own."""

        def local(text):
            text = text.replace("@postgres:5432", f"@127.0.0.1:{server.port}")
            text = text.replace("--port=5432", f"--port={server.port}")
            for address in ("0.0.0.0:9464", "127.0.0.1:9464", "0.0.0.0:8080"):
                text = text.replace(address, f"127.0.0.1:{port}")
            return text

        service = services[name]
        argv = service["healthcheck"]["test"][1:] if check else service["command"]
        env = {key: local(value) for key, value in service["environment"].items()}
        path = os.pathsep.join([str(Path(sys.executable).parent), str(server.bin), os.defpath])
        return spawn(*map(local, argv), env=env | {"PATH": path})

    given = services["postgres"]["environment"]
    with PrivatePostgres(settings={"fsync": "off"}) as server:
        with Database(server.url) as admin:  # what the postgres image does with its variables
            admin.execute(
                "create role {POSTGRES_USER} login password '{POSTGRES_PASSWORD}'".format(**given)
            )
            admin.execute("create database {POSTGRES_DB} owner {POSTGRES_USER}".format(**given))
        assert start("postgres", check=True).wait() == 0
        for _each_time_it_is_brought_up in range(2):
            assert start("migrate").wait() == 0

        ports = [free_port() for _ in range(3)]
        workers = [start("worker", port=port) for port in ports]
        dashboard_port = free_port()
        start("dashboard", port=dashboard_port)
        for port in ports:
            wait_for(lambda port=port: status(f"http://127.0.0.1:{port}/healthz") == 200, 60)
            assert start("worker", check=True, port=port).wait() == 0

        with Database(with_parts(server.url, database=given["POSTGRES_DB"])) as db:
            wait_for(lambda: db.value("select count(*) from pgsched.workers") == 3)
            wait_for(lambda: db.rows("select id from pgsched.runs where outcome = 'succeeded'"), 90)

        page = f"http://127.0.0.1:{dashboard_port}/"
        token = services["dashboard"]["environment"]["PGSCHED_DASHBOARD_TOKEN"]
        assert wait_for(lambda: status(page, Authorization=f"Bearer {token}")) == 200
        assert status(page) != 200

        for worker in workers:
            worker.signal(signal.SIGTERM)
        assert [worker.wait() for worker in workers] == [0, 0, 0]
