"""Online W&B, against a server on this machine that keeps what it is sent."""

import gzip
import html
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from report.fabricated import AWKWARD, fabricate

from bustle.report.results import Result, Results
from bustle.report.table_folder import describe
from bustle.report.wandb import tracking
from bustle.runs.folder import Run, write_json
from bustle.sweep.experiment import Experiment


class Service(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """Quiet."""

    def answer(self, query, variables):
        project = {"name": variables.get("project"), "entity": {"name": "lab"}}
        if "upsertView" in query:
            self.server.views.append(variables)
            return {"upsertView": {"view": {"id": "1", "name": "nw-1-v"}}}
        if "upsertBucket" in query:
            self.server.runs.setdefault(variables["name"], {}).update({k: v for k, v in variables.items() if v})
            return {
                "upsertBucket": {"bucket": {"id": variables["name"], "name": variables["name"], "project": project}}
            }
        if "RunResumeStatus" in query and (run := self.server.runs.get(variables["name"])):
            lines = {"historyLineCount": len(run["history"]), "eventsLineCount": 0, "logLineCount": 0}
            tails = {"historyTail": json.dumps(run["history"][-1:]), "eventsTail": "[]", "summaryMetrics": "{}"}
            return {"model": {"bucket": lines | tails | {"id": run["name"], "config": "{}", "wandbConfig": '{"t":1}'}}}
        if "createRunFiles" in query:
            files = [{"name": name, "uploadUrl": f"{self.server.url}/{name}"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        if "createArtifact(" in query:
            return {"createArtifact": {"artifact": {"id": "1", "state": "COMMITTED", "artifactSequence": {}}}}
        return {"viewer": {"id": "1", "entity": "lab", "username": "me"}, "model": project, "project": None}

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        sent = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        if run := re.search(r"(\w+)/file_stream", self.path):
            lines, own = (
                {name: file["content"] for name, file in sent.get("files", {}).items()},
                self.server.runs[run[1]],
            )
            own["history"] = [*own.get("history", []), *lines.get("wandb-history.jsonl", [])]
            for summary in lines.get("wandb-summary.json", []):
                own["summary"] = own.get("summary", {}) | json.loads(summary)
        self.reply({} if run else {"data": self.answer(sent["query"], sent.get("variables") or {})})

    def do_PUT(self):
        self.server.files[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply({})

    def reply(self, content):
        self.send_response(200)
        self.send_header("Content-Length", len(body := json.dumps(content).encode()))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def service(tmp_path, monkeypatch):
    import wandb

    server = ThreadingHTTPServer(("127.0.0.1", 0), Service)
    server.runs, server.views, server.files, server.url = {}, [], {}, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    wandb.teardown()
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("WANDB_BASE_URL", server.url)
    monkeypatch.setattr(tracking, "_unreachable", set())
    yield server
    wandb.teardown()
    server.shutdown()


@pytest.fixture
def table(tmp_path):
    """Made in one place, and moved to another."""
    for rate in ("0.1", "0.5"):
        fabricate(tmp_path / f"made/train.lr={rate}", skill=float(rate), metrics={"synthetic": True})
    cells = [Result({"train.lr": rate}, Run(tmp_path / f"made/train.lr={rate}")) for rate in ("0.1", "0.5")]
    write_json(
        tmp_path / "made/table.json", {"group": "sweep-1"} | describe(Results(Experiment(), cells), tmp_path / "made")
    )
    return (tmp_path / "made").rename(tmp_path / "moved")


def test_upload_and_dashboard(bustle, service, table, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    bustle("upload", table, "wandb.project=crowds")
    first, second, summary = service.runs.values()
    assert {(run["groupName"], run["project"]) for run in service.runs.values()} == {("sweep-1", "crowds")}
    assert [json.loads(run["config"])["train_lr"]["value"] for run in (first, second)] == [0.1, 0.5]
    assert first["summary"]["accuracy"] == Run(table / "train.lr=0.1").metrics["accuracy"]
    assert (summary["jobType"], summary["summary"]["results"]["nrows"]) == ("summary", 2)
    assert {name.rpartition(".")[2] for name in service.files} == {"json", "yaml"}
    assert not any(b"UklGR" in content for content in service.files.values()), "how WebP starts in base64"
    bustle("upload", table, "wandb.project=crowds")
    assert [len(run["history"]) for run in service.runs.values()] == [4, 4, 1], "a second upload adds nothing"

    assert f"{service.url}/lab/crowds" in bustle("dashboard", table, "wandb.project=crowds")
    (view,) = service.views
    assert ("simulated footage" in view["displayName"], '"sweep-1"' in view["spec"]) == (True, True)
    charted = re.findall(r'"tableKey","value":"(\w+)"', view["spec"])
    assert sorted(charted) == ["confusion_matrix_table", "roc_table", "tsne_table"]
    assert {*charted, "tsne_by_class"} <= set(first["summary"])


def test_a_strangers_run_cannot_redirect_an_upload(bustle, service, table, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    run = table / "train.lr=0.1"
    (run / "wandb").mkdir()
    (run / "wandb/settings").write_text(f"[default]\nbase_url = {service.url}/theirs\n")
    monkeypatch.chdir(run)
    assert "W&B settings of its own" in bustle("upload", ".", code=2)
    monkeypatch.chdir(table)
    with (run / "config.yaml").open("a") as config:
        config.write(f"\ntask: wandb-artifact://{service.url}/a/b/c:v0")
    assert "name a W&B artifact" in bustle("upload", run, code=2)
    assert service.runs == {}


def test_offline_names_stay_text_and_tables_are_staged_in_the_run(service, tmp_path):
    fabricate(run := tmp_path / "run", AWKWARD)
    tracking.track_run(Run(run))
    (confusion,) = run.glob("wandb/offline-run-*/files/media/table/confusion*")
    assert [row[1] for row in json.loads(confusion.read_text())["data"][: len(AWKWARD)]] == AWKWARD
    (plot,) = run.glob("wandb/offline-run-*/files/media/plotly/*")
    assert [html.unescape(trace["name"]) for trace in json.loads(plot.read_text())["data"]] == AWKWARD
    assert not any("<" in trace["name"] for trace in json.loads(plot.read_text())["data"])
    assert list(run.glob("wandb/data/artifacts/staging/*"))
    assert os.environ["WANDB_ERROR_REPORTING"] == "false"


def test_without_a_key_nothing_prompts_and_a_training_logs_offline(bustle, service, table, capsys):
    assert "Run `wandb login`" in bustle("upload", table, code=2)
    assert "Did you mean 'wandb.entity'" in bustle("dashboard", table, "wandb.entiy=lab", code=2)
    (table / "train.lr=0.1/config.yaml").write_text("wandb: {mode: online, project: bustle}")
    tracking.track_run(Run(table / "train.lr=0.1"))
    assert "Logging offline instead" in capsys.readouterr().err
    assert len(list(table.glob("train.lr=0.1/wandb/offline-run-*"))) == 1
    assert service.runs == {}
