"""The client against stand-ins for the servers and gateways that people run."""

import contextlib
import gc
import gzip
import itertools
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from tests.harness.processes import eventually
from tests.harness.prometheus_stand_in import StandIn, failure, success
from webhook.cluster import prometheus_http
from webhook.cluster.prometheus import (
    MAX_ANSWER_BYTES,
    PartialAnswerError,
    Prometheus,
    PrometheusError,
    RefusedError,
    Series,
)

ONE = [{"metric": {"cluster": "a"}, "value": [5, "1"]}]
TWO = [*ONE, {"metric": {"cluster": "b"}, "value": [5, "1"]}]
READ = [Series({"cluster": "a"}, [(5, 1)])]
NOT_A_COUNTER = "PromQL info: metric might not be a counter, name does not end in _total"
TOO_MANY = failure(422, "execution", "query processing would load too many samples into memory")


def ask(answer, **options):
    with StandIn(answer) as server:
        return Prometheus(server.url, **options).query("up", 5)


def in_turn(*answers):
    remaining = iter(answers)
    return lambda _form: next(remaining)


def dripping(_form):
    return 200, {}, (time.sleep(0.02) or b" " for _ in itertools.count())


def busy(status, retry_after=None):
    return status, {"Retry-After": retry_after} if retry_after else {}, [b"too many requests"]


@pytest.fixture
def pauses(monkeypatch):
    noted = []
    monkeypatch.setattr(
        prometheus_http.Endpoint, "pause", lambda _, seconds: seconds and noted.append(seconds)
    )
    return noted


def test_google_is_sent_no_parameter_that_it_does_not_know():
    def google(form):
        return (400, {}, [b"Cannot bind"]) if form.keys() - {"query", "time"} else success(ONE)

    assert ask(google) == READ


@pytest.mark.parametrize(
    "marks",
    [
        {"warnings": ["receive series from Addr: store-1:10901: rpc error: code = Unavailable"]},
        {"warnings": [NOT_A_COUNTER, "remote_read: connection refused"]},
        {"isPartial": True},
    ],
)
def test_a_partial_answer_raises_and_holds_what_came(marks):
    with pytest.raises(PartialAnswerError, match="only part of the data") as raised:
        ask(lambda _: success(ONE, **marks))

    assert raised.value.series == READ


@pytest.mark.parametrize(
    "marks",
    [{"warnings": [NOT_A_COUNTER]}, {"infos": ["any"]}, {"isPartial": False, "warnings": None}],
)
def test_a_remark_on_the_expression_leaves_an_answer_whole(marks):
    assert ask(lambda _: success(ONE, **marks)) == READ


@pytest.mark.parametrize(
    ("answer", "kind", "said"),
    [
        (TOO_MANY, RefusedError, "too many samples"),
        (failure(422, "422", "too long query; got 17000 bytes"), RefusedError, "too long query"),
        (failure(503, "timeout", "query timed out"), RefusedError, "timed out"),
        ((413, {}, [b"<h1>Too Large</h1>"]), RefusedError, "HTTP 413: <h1>Too Large"),
        ((504, {}, []), RefusedError, "HTTP 504: no text"),
        ((401, {}, [b"no org id\n"]), PrometheusError, "HTTP 401: no org id$"),
        ((403, {}, [b'{"message":"Token expired"}']), PrometheusError, "Token expired"),
        ((200, {}, [b"Sign\n in \x1b[2J" * 999]), PrometheusError, r"200: Sign in \\x1b.*\.\.\.$"),
        ((200, {}, [b'{"status":"success"}']), PrometheusError, "other than a list of series"),
        ((200, {"Content-Length": "9"}, [b"{"]), PrometheusError, "no answer"),
        (
            (302, {"Location": "https://me:pw@login.example/in?state=1"}, []),
            PrometheusError,
            "HTTP 302: a redirect to https://login.example/in$",
        ),
    ],
)
def test_a_failure_shows_what_the_server_said_and_whose_fault_it_is(answer, kind, said):
    with StandIn(lambda _: answer) as server, pytest.raises(PrometheusError, match=said) as raised:
        Prometheus(server.url).query("up")

    assert (raised.type, len(server.forms)) == (kind, 1)
    assert len(str(raised.value)) < 500


def test_credentials_that_a_gateway_quotes_are_hidden(tmp_path):
    (token := tmp_path / "token").write_text("t0ken\n")
    answer = 401, {}, [b"bad Bearer t0ken or key k3y-k3y-k3y"]

    with pytest.raises(PrometheusError, match=r"bad Bearer \[hidden] or key \[hidden]$"):
        ask(lambda _: answer, token_file=token, headers={"X-Key": "ApiKey k3y-k3y-k3y"})


def test_a_busy_server_is_waited_for_as_it_asks(pauses):
    date = formatdate(time.time() + 30, usegmt=True)
    answers = busy(429, "7"), busy(503), busy(503, date), busy(429, "soon"), success(ONE)

    assert ask(in_turn(*answers)) == READ
    assert pauses == [7, 2, pytest.approx(25, abs=5), 8]


@pytest.mark.parametrize(("asked", "waited"), [(None, [1, 2, 4, 8]), ("25", [25, 25]), ("99", [])])
def test_the_wait_for_a_busy_server_is_bounded(pauses, asked, waited):
    with pytest.raises(PrometheusError, match="HTTP 429: too many requests") as raised:
        ask(lambda _: busy(429, asked))

    assert (raised.type, pauses) == (PrometheusError, waited)


def test_an_answer_that_never_ends_is_given_up_and_its_connection_closed(monkeypatch):
    monkeypatch.setattr(prometheus_http, "DEADLINE_SECONDS", 0.3)
    with StandIn(dripping) as server:
        with pytest.raises(RefusedError, match="did not finish its answer"):
            Prometheus(server.url).query("up")

        assert server.hung_up.wait(30)


@pytest.mark.parametrize("status", [200, 302, 500])
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_600_mib_are_refused_without_being_held(status, encoding):
    piece = b" " * 2**20
    piece = gzip.compress(piece * 20) if encoding == "gzip" else piece
    headers = {"Content-Encoding": encoding, "Location": "/elsewhere"}
    tracemalloc.start()
    try:
        with pytest.raises(RefusedError, match="over 4 MiB"):
            ask(lambda _: (status, headers, [piece] * 600))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 2 * MAX_ANSWER_BYTES


@pytest.mark.parametrize(("status", "mib"), [(200, 5), (500, 1)])
def test_failed_queries_leave_no_answers_to_the_garbage_collector(status, mib):
    """The controller seldom runs it."""
    pieces = [b" " * 2**20] * mib
    with StandIn(lambda _: (status, {}, pieces)) as server:
        client = Prometheus(server.url)
        gc.disable()
        tracemalloc.start()
        try:
            for _ in range(10):
                with contextlib.suppress(PrometheusError):
                    client.query("up")
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
            gc.enable()

    assert held < MAX_ANSWER_BYTES


def test_a_compressed_answer_is_read_whole():
    _, _, (body,) = success(ONE * 20_000)

    assert (
        ask(lambda _: (200, {"Content-Encoding": "gzip"}, [gzip.compress(body)])) == READ * 20_000
    )


@pytest.mark.parametrize("answer", [dripping, lambda _: busy(429, "55")])
def test_closing_ends_a_query_that_reads_or_waits(answer):
    with StandIn(answer) as server, ThreadPoolExecutor(1) as pool:
        client = Prometheus(server.url)
        query = pool.submit(client.query, "up")
        eventually(lambda: server.forms)

        client.close()

        assert "as podfit stops" in str(query.exception(30))


@pytest.mark.parametrize(
    ("answer", "queries"), [(success(ONE), 1), (success(), 3), (success(ONE, isPartial=True), 3)]
)
def test_only_a_sure_verdict_on_clusters_is_remembered(answer, queries):
    with StandIn(lambda _: answer) as server:
        client = Prometheus(server.url)
        for _ in range(3):
            client.require_one_cluster("use")

    assert len(server.forms) == queries


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        ([TOO_MANY, success(TWO)], "has the values 'a', 'b'"),
        ([success(TWO, isPartial=True)], "has the values 'a', 'b'"),
        ([TOO_MANY, TOO_MANY], "cannot tell whether there are several clusters"),
    ],
)
def test_clusters_are_not_mixed_because_counting_them_is_hard(answers, said):
    with StandIn(in_turn(*answers)) as server, pytest.raises(PrometheusError, match=said) as raised:
        Prometheus(server.url).require_one_cluster("use")

    assert raised.type is PrometheusError
