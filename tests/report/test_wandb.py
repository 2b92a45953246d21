"""Online W&B, against a server on this machine that keeps what it is sent."""

import gzip
import html
import json
import os
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from footage import TINY, metrics_of, rows_of
from pytorch_lightning import Callback
from report.fabricated import AWKWARD, fabricate
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bustle.report.results import Result, Results
from bustle.report.table_folder import describe
from bustle.report.wandb import client, content, tracking
from bustle.runs.folder import Run
from bustle.support.formats import write_json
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
            lines = {"historyLineCount": len(run.setdefault("history", [])), "eventsLineCount": 0, "logLineCount": 0}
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
        if "upsertBucket" in sent.get("query", "") and sent["variables"]["name"] in self.server.deleted:
            return self.reply(
                {"errors": [{"message": "run was previously created and deleted; try a new run id"}]}, 409
            )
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

    def reply(self, answer, code=200):
        self.send_response(code)
        self.send_header("Content-Length", len(body := json.dumps(answer).encode()))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def service(tmp_path, monkeypatch):
    import wandb

    server = ThreadingHTTPServer(("127.0.0.1", 0), Service)
    server.runs, server.views, server.files, server.url = {}, [], {}, f"http://127.0.0.1:{server.server_port}"
    server.deleted = set()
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
    assert not any(b"UklGR" in file for file in service.files.values()), "how WebP starts in base64"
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


@pytest.mark.slow
def test_a_run_that_was_deleted_in_wandb_is_uploaded_as_a_new_one(bustle, service, table, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setattr(client, "_PATIENCE_SECONDS", 3)  # W&B's client retries until then.
    bustle("upload", run := table / "train.lr=0.1")
    service.deleted.add(service.runs.popitem()[0])
    assert "was deleted in W&B" in bustle("upload", run)
    ((name, sent),) = service.runs.items()
    assert (name in service.deleted, len(sent["history"])) == (False, 4)
    bustle("dashboard", run)
    assert name in service.views[0]["spec"]


def test_a_chart_with_more_rows_than_wandb_reads_stands_for_all_and_says_so(tmp_path, monkeypatch):
    import wandb

    fabricate(folder := tmp_path / "run")
    points = [f"{n},{'ab'[n >= 50]},{n},0" for n in range(100)]
    (folder / "embedding.csv").write_text("\n".join(["id,label,x,y", *points]))
    monkeypatch.setattr(content, "_MOST_ROWS", 20)
    panels = content.of_run(Run(folder), "", {}).steps(wandb)[-1]
    assert all(len(panels[name].table.data) <= 20 for name in ("tsne", "roc", "confusion_matrix"))
    assert {row[2] for row in panels["tsne"].table.data} == {"a", "b"}
    assert "20 of 100 rows" in panels["tsne"].spec.string_fields["title"]


SMALL = ["data.scenes=3", "data.frames=8", "data.size=32", *TINY, "model=aim", "model.width=0.1", "train.epochs=4"]


class Visitor(Callback):
    """Calls `visit` as each epoch starts."""

    visit = None

    def on_train_epoch_start(self, trainer, module):
        type(self).visit(trainer.current_epoch)


def csv_curve(run, name="train/loss"):
    return [float(row[name]) for row in rows_of(run / "logs/csv/metrics.csv") if row.get(name)]


def tensorboard_curve(run, name="train/loss"):
    events = EventAccumulator(str(run / "logs/tensorboard")).Reload()
    return [event.value for event in events.Scalars(name)] if name in events.Tags()["scalars"] else []


def online_curve(service, name="train/loss"):
    rows = [json.loads(line) for run in service.runs.values() for line in run.get("history", [])]
    return [row[name] for row in rows if name in row]


def offline_points(run):
    (log,) = run.glob("wandb/offline-run-*/*.wandb")
    summary = subprocess.run([sys.executable, "-m", "wandb", "leet", "summary", log], capture_output=True).stdout
    return json.loads(summary or "{}").get("history_keys", {}).get("train/loss", {}).get("count", 0)


def soon(read, length):
    deadline = time.monotonic() + 40
    while len(read()) < length and time.monotonic() < deadline:
        time.sleep(0.2)
    return read()


@pytest.mark.slow
@pytest.mark.parametrize("logger", ["csv", "tensorboard", "online", "offline"])
def test_each_logger_has_the_curve_during_the_training_and_continues_it_on_resuming(
    bustle, service, tmp_path, monkeypatch, logger
):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    for name in ("FILE_STREAM_TRANSMIT", "TRANSACTION_LOG_FLUSH"):  # Else 15 seconds.
        monkeypatch.setenv(f"WANDB_X_{name}_INTERVAL", "0.2")
    run, seen = tmp_path / "run", []
    read = {
        "csv": lambda: csv_curve(run),
        "tensorboard": lambda: tensorboard_curve(run),
        "online": lambda: online_curve(service),
        "offline": lambda: [None] * offline_points(run),
    }[logger]

    def read_and_fail(epoch):
        if epoch == 2:
            seen.extend(soon(read, 2))
            raise RuntimeError("power cut")

    choice = f"wandb.mode={logger}" if logger.endswith("line") else f"logger={logger}"
    words = ["train", "--out", run, *SMALL, choice, f"+callbacks.visitor._target_={__name__}.Visitor"]
    monkeypatch.setattr(Visitor, "visit", read_and_fail)
    assert "power cut" in bustle(*words, code=1)
    monkeypatch.setattr(Visitor, "visit", lambda epoch: None)
    bustle(*words)
    losses = [float(row["loss"]) for row in rows_of(run / "history.csv") if row["part"] == "train"]
    assert (len(seen), len(read())) == (2, 4)
    if logger != "offline":
        assert (seen, read()) == (pytest.approx(losses[:2]), pytest.approx(losses))
    if logger == "online":
        bustle("upload", run)
        (sent,) = service.runs.values()
        assert (len(sent["history"]), sent["tags"]) == (5, ["simulated"]), "four epochs, and the panels"
        assert sent["summary"]["accuracy"] == metrics_of(run)["accuracy"]
    else:
        assert service.runs == {}


def test_each_fold_has_its_own_curves(bustle, tmp_path):
    bustle("train", "--out", run := tmp_path / "run", *SMALL, "train.epochs=2", "folds=2", "logger=csv")
    for fold, name in (("0", "test/accuracy"), ("1", "fold1/test/accuracy")):
        rows = [row for row in rows_of(run / "history.csv") if (row["fold"], row["part"]) == (fold, "test")]
        assert csv_curve(run, name) == [float(row["accuracy"]) for row in rows]
    assert csv_curve(run, "final/accuracy") == [metrics_of(run)["accuracy"]]
