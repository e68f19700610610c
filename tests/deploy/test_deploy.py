"""deploy/: against the published schemas, and run on a real database as production.md says."""

import asyncio
import re
import secrets
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import kubernetes_validate
import psycopg
import pytest
import yaml
from cloudcoil.models.keda import v1alpha1 as keda
from prometheus_client.parser import text_string_to_metric_families

from examples.shop.seed import seed
from pgsched import Job, Retry
from pgsched._model.settings import Settings
from support import Database, free_port, require_program, wait_for, with_parts

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/prometheus/alerts.yaml"
PAGE = (ROOT / "docs/how-to/production.md").read_text()
MANIFESTS = {
    manifest["kind"]: manifest
    for path in sorted(ROOT.glob("deploy/kubernetes/*.yaml"))
    for manifest in yaml.safe_load_all(path.read_text())
}
OF_KEDA = ["ScaledObject", "TriggerAuthentication"]
POD = MANIFESTS["Deployment"]["spec"]["template"]
(WORKER,) = POD["spec"]["containers"]
(MIGRATION,) = MANIFESTS["Job"]["spec"]["template"]["spec"]["containers"]
SCALING = MANIFESTS["ScaledObject"]["spec"]
(TRIGGER,) = SCALING["triggers"]
QUERY = TRIGGER["metadata"]["query"]


@pytest.mark.parametrize("version", ["1.27", "1.33"])
@pytest.mark.parametrize("kind", [kind for kind in MANIFESTS if kind not in OF_KEDA])
def test_a_manifest_fits_the_kubernetes_schema(kind, version):
    assert kubernetes_validate.validate(MANIFESTS[kind], version, strict=True) == version
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate({**MANIFESTS[kind], "sepc": {}}, version, strict=True)


@pytest.mark.parametrize("kind", OF_KEDA)
def test_a_manifest_fits_the_keda_schema(kind):
    """The model drops a field that it does not know, so it must give back all that it read."""
    model = getattr(keda, kind).model_validate(MANIFESTS[kind])
    assert model.model_dump(by_alias=True, exclude_unset=True) == MANIFESTS[kind]


def test_the_manifests_agree_with_each_other():
    deployment, authentication = MANIFESTS["Deployment"], MANIFESTS["TriggerAuthentication"]
    for kind in ("Deployment", "PodDisruptionBudget"):
        assert MANIFESTS[kind]["spec"]["selector"]["matchLabels"] == POD["metadata"]["labels"]
    assert SCALING["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
    assert TRIGGER["authenticationRef"]["name"] == authentication["metadata"]["name"]
    assert MIGRATION["image"] == WORKER["image"]
    values = {variable["name"]: variable.get("value") for variable in WORKER["env"]}
    assert values["PGSCHED_LISTEN"] == f"0.0.0.0:{WORKER['ports'][0]['containerPort']}"
    assert int(TRIGGER["metadata"]["targetQueryValue"]) < int(values["PGSCHED_CONCURRENCY"])


def test_a_worker_always_remains_and_has_time_to_drain():
    assert "idleReplicaCount" not in SCALING
    assert SCALING["minReplicaCount"] > MANIFESTS["PodDisruptionBudget"]["spec"]["maxUnavailable"]
    drain = Settings().shutdown_grace + Settings().abort_grace
    assert POD["spec"]["terminationGracePeriodSeconds"] > drain


def test_the_containers_and_the_scaler_work_with_the_documented_roles(postgres, empty_url, spawn):
    prefix, password = f"role_{secrets.token_hex(4)}_", secrets.token_hex(12)
    urls = {
        f"{role}-url": with_parts(empty_url, user=prefix + role, password=password)
        for role in ("owner", "worker", "scaler")
    }

    def ours(text):  # roles belong to the server, which other tests share
        return text.replace("pgsched_", prefix).replace("change-me", password)

    def start(container, **changes):
        env = {
            each["name"]: each.get("value") or urls[each["valueFrom"]["secretKeyRef"]["key"]]
            for each in container["env"]
        }
        command = map(ours, container["command"])
        return spawn(sys.executable, "-m", *command, env=env | changes, cwd=ROOT)

    def get(path):
        try:
            with urlopen(f"http://{address}{path}", timeout=10) as response:
                return response.read().decode()
        except OSError:
            return ""

    def exported():
        families = text_string_to_metric_families(get("/metrics"))
        return {sample.name: sample.labels for family in families for sample in family.samples}

    roles, scaler_role = re.findall(r"(?ms)^```sql\n(.*?)^```", PAGE)
    with Database(with_parts(postgres.url, database=empty_url.rpartition("/")[2])) as admin:
        admin.execute(ours(roles))
        assert start(MIGRATION).wait() == 0
        admin.execute(ours(scaler_role))
        seed(admin.url)
        admin.execute(ours("grant usage on schema shop to pgsched_worker"))
        admin.execute(ours("grant select, insert on all tables in schema shop to pgsched_worker"))

    address = f"127.0.0.1:{free_port()}"
    worker = start(WORKER, PGSCHED_LISTEN=address)
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert WORKER[probe]["httpGet"]["port"] == WORKER["ports"][0]["name"]
        wait_for(lambda path=WORKER[probe]["httpGet"]["path"]: get(path) == "ok\n")
    alerted_on = set(re.findall(r"scheduled_job_\w+", ALERTS.read_text()))
    wait_for(lambda: alerted_on <= exported().keys(), timeout=90)
    assert all("job_name" in labels for name, labels in exported().items() if name in alerted_on)
    assert re.search(r'scheduled_job_runs_total\{.*status="failed"', get("/metrics"))

    (secret,) = MANIFESTS["TriggerAuthentication"]["spec"]["secretTargetRef"]
    with Database(urls[secret["key"]]) as scaler:
        assert isinstance(scaler.value(QUERY), int)
        for beyond in ("args from pgsched.occurrences", "pgsched.pause('billing.send-invoices')"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                scaler.value(f"select {beyond}")
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0


async def test_the_scaler_counts_only_what_a_worker_is_needed_for(past, db):
    gate = asyncio.Event()

    async def send():
        await gate.wait()
        raise ValueError("no card")

    db.execute("insert into pgsched.tenants select generate_series(1, 5)")
    options = {"cron": "0 7,8 1 3 *", "tenancy": "per-tenant", "overlap": "queue"}
    retry = Retry(attempts=2, backoff="1h", max_backoff="1h")
    stage = await past(Job("billing.send", send, **options, retry=retry))

    def seen():
        return db.value(QUERY), sorted(set(db.column("select state from pgsched.occurrences")))

    assert seen() == (0, [])
    await stage.plan("2025-03-01 07:00")
    assert seen() == (5, ["pending"])
    await stage.start("2025-03-01 08:00")
    assert seen() == (5, ["running", "waiting"])
    gate.set()
    await stage.finish()
    assert seen() == (0, ["pending", "waiting"])


def test_each_alert_is_documented_and_fires_when_it_should():
    cases = ALERTS.with_name("alerts.test.yaml")
    alerts = set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", cases.read_text()))
    assert alerts == set(re.findall(r"`(Pgsched\w+)`", PAGE))
    for words in (("check", "rules", ALERTS), ("test", "rules", cases)):
        done = subprocess.run([require_program("promtool"), *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
