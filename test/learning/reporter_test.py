"""The Python reporter, against a server of the test's own on loopback."""

from __future__ import annotations

import http.server
import json
import os
import pathlib
import queue
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from typing import Any
from unittest import mock

REPORTER_FOLDER = pathlib.Path(__file__).parents[2] / "reporter"
sys.path.insert(0, str(REPORTER_FOLDER))

from ebb_reporter import Reporter

PATIENCE_SECONDS = 60


class Server(http.server.ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1/report"
        self.requests: queue.Queue[tuple[str, str, dict[str, float]]] = queue.Queue()
        self.reply = (200, b'{"replicas": 4, "localBatchSize": 64}')
        self.may_reply = threading.Event()
        self.may_reply.set()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client may be gone by the time of its reply."""


class Handler(http.server.BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.put((self.path, self.headers["Authorization"], body))
        self.server.may_reply.wait()
        status, reply = self.server.reply
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Tensor:
    """Notes the threads that read it, since reading a real one waits for the GPU."""

    def __init__(self) -> None:
        self.readers: set[threading.Thread] = set()

    def detach(self) -> Tensor:
        return self

    def __float__(self) -> float:
        self.readers.add(threading.current_thread())
        return 2.5


class ReporterTest(unittest.TestCase):
    def setUp(self) -> None:
        self.server = Server()
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        folder = tempfile.TemporaryDirectory()
        self.token = pathlib.Path(folder.name) / "token"
        self.token.write_text("first\n")
        settings = {"EBB_REPORT_URL": self.server.url, "EBB_TOKEN_FILE": str(self.token), "RANK": "0"}
        settings["GROUP_WORLD_SIZE"] = "2"
        environment = mock.patch.dict(os.environ, settings)
        environment.start()
        for cleanup in (folder.cleanup, environment.stop, self.server.server_close, self.server.shutdown):
            self.addCleanup(cleanup)
        self.addCleanup(self.server.may_reply.set)

    def reporter(self) -> Reporter:
        reporter = Reporter(dataset_size=50000, interval=0.01)
        self.addCleanup(reporter.close)
        return reporter

    def train_until(self, step: Callable[[], None], done: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not done():
            self.assertLess(time.monotonic(), deadline)
            step()
            time.sleep(0.002)

    def next_request(self, step: Callable[[], None]) -> tuple[str, str, dict[str, float]]:
        self.train_until(step, self.server.requests.qsize)
        return self.server.requests.get()

    def test_it_sends_progress_with_the_token_and_keeps_the_reply(self) -> None:
        reporter = self.reporter()
        path, authorization, body = self.next_request(lambda: reporter.step(3, 0.5, grad_sqr=1, grad_var=8))
        self.assertEqual((path, authorization), ("/v1/report", "Bearer first"))
        self.assertGreaterEqual(body.pop("stepSeconds"), 0.002)
        self.assertGreaterEqual(body.pop("step"), 2)
        self.assertEqual(body.pop("replicas"), 2)
        self.assertEqual(body, {"epoch": 3, "loss": 0.5, "datasetSize": 50000, "gradSqr": 1, "gradVar": 8})
        self.train_until(lambda: None, lambda: reporter.shape)
        self.assertEqual(reporter.shape, {"replicas": 4, "localBatchSize": 64})

    def test_it_takes_up_a_rotated_token(self) -> None:
        reporter = self.reporter()
        self.next_request(lambda: reporter.step(0))
        self.token.write_text("second")
        self.train_until(
            lambda: None, lambda: self.next_request(lambda: reporter.step(0))[1] == "Bearer second"
        )

    def test_training_never_reads_a_tensor(self) -> None:
        reporter, loss = self.reporter(), Tensor()
        self.assertEqual(self.next_request(lambda: reporter.step(0, loss))[2]["loss"], 2.5)
        self.assertNotIn(threading.current_thread(), loss.readers)

    def test_values_that_ebb_would_refuse_are_left_out(self) -> None:
        for loss in (float("nan"), float("inf"), -1, "text", [1, 2]):
            with self.subTest(loss=loss):
                reporter = self.reporter()
                step = mock.Mock(
                    side_effect=lambda r=reporter, v=loss: r.step(0, v, sync_seconds=1e6, grad_sqr=1)
                )
                body = self.next_request(step)[2]
                reporter.close()
                self.assertEqual(set(body), {"step", "epoch", "stepSeconds", "datasetSize", "replicas"})

    def test_training_goes_on_while_the_server_does_not_answer(self) -> None:
        self.server.may_reply.clear()
        reporter = self.reporter()
        self.next_request(lambda: reporter.step(0))
        for _ in range(1000):
            reporter.step(1)
        self.assertEqual(reporter.shape, {})

    def test_a_refusal_is_logged_once_and_reporting_goes_on(self) -> None:
        self.server.reply = (401, b'{"error": "the token is not valid"}')
        reporter = self.reporter()
        with self.assertLogs("ebb_reporter") as logs:
            for _ in range(3):
                self.next_request(lambda: reporter.step(0))
        self.assertEqual(len(logs.output), 1)
        self.assertIn("the token is not valid", logs.output[0])

    def test_reporting_recovers_from_a_reply_that_is_not_json(self) -> None:
        self.server.reply = (200, b"<html>")
        reporter = self.reporter()
        with self.assertLogs("ebb_reporter") as logs:
            self.train_until(lambda: reporter.step(0), lambda: logs.output)
        self.server.reply = (200, b'{"replicas": 2}')
        self.train_until(lambda: reporter.step(0), lambda: reporter.shape == {"replicas": 2})

    def test_other_ranks_and_machines_with_no_token_start_nothing(self) -> None:
        for setting in ({"RANK": "3"}, {"EBB_TOKEN_FILE": f"{self.token}.absent"}):
            with mock.patch.dict(os.environ, setting), mock.patch("ebb_reporter.threading.Thread") as thread:
                self.reporter().step(0)
            thread.assert_not_called()

    def test_a_report_in_flight_does_not_keep_the_program_from_exiting(self) -> None:
        self.server.may_reply.clear()
        program = "import ebb_reporter as e; r = e.Reporter(interval=0.01); r.step(0); r.step(0); input()"
        with subprocess.Popen(
            [sys.executable, "-B", "-c", program], cwd=REPORTER_FOLDER, stdin=subprocess.PIPE
        ) as process:
            self.server.requests.get(timeout=PATIENCE_SECONDS)
            process.communicate(b"\n", timeout=PATIENCE_SECONDS)
        self.assertEqual(process.returncode, 0)


if __name__ == "__main__":
    unittest.main()
