"""HTTP to Prometheus: logging in, and bounds on how long an answer takes and how large it is."""

import re
import ssl
import threading
import time
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import requests
import urllib3
from requests.adapters import HTTPAdapter

from policies.core.text import printable, shortened
from webhook.runtime.errors import UserError

_CONNECT_SECONDS = 5
# For one request, from its start to the last byte of its answer.
DEADLINE_SECONDS = 60.0
_PIECE_BYTES = 64 * 1024
# A shorter value of a header, such as a tenant's name, is no secret and may be a common word.
_SHORTEST_SECRET = 8
# As with kubectl, a forwarded port is never reached through a proxy.
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
# What HTTP allows in a header. A library's error for anything else would quote the value.
_HEADER_NAME = re.compile(r"[-\w!#$%&'*+.^`|~]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]+")


class PrometheusError(UserError):
    """The server cannot be used, or a query failed. The message never holds a credential."""


class RefusedError(PrometheusError):
    """This query is at fault, and not the server. One that asks for less may succeed."""


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class Endpoint:
    """One server. Any thread may use it. Raises PrometheusError."""

    def __init__(
        self, url: str, token_file: Path | None, ca_file: Path | None, headers: Mapping[str, str]
    ) -> None:
        address = _parse_url(url)
        # Without any user name and password, so that it can be shown.
        self.url = address._replace(auth=None).url.rstrip("/")
        self._token_file = token_file
        login = unquote(address.auth or "").encode().decode("latin-1") or None
        self._session = _session(address, ca_file)
        self._session.headers.update(urllib3.make_headers(basic_auth=login))
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name) or not _HEADER_VALUE.fullmatch(value):
                raise PrometheusError("a header for Prometheus must be NAME: VALUE, in ASCII")
            self._session.headers[name] = value.strip()
        sent = [*headers.values(), str(self._session.headers.get("Authorization", ""))]
        last_words = (word for each in sent for word in each.split()[-1:])
        self._secrets = [each for each in last_words if len(each) >= _SHORTEST_SECRET]
        self._secrets.append(unquote(address.auth or "").partition(":")[2])
        self._closed: Future[Reply] = Future()
        # A token file that cannot be used is reported now, and not at the first query.
        self._token()

    def post(self, path: str, form: Mapping[str, str], max_bytes: int) -> Reply:
        """A socket's timeout starts again with every byte, so another thread does the reading."""
        reply: Future[Reply] = Future()

        def exchange() -> None:
            try:
                reply.set_result(self._exchange(path, form, max_bytes))
            except Exception as error:  # noqa: BLE001 - The caller raises it.
                reply.set_exception(error)

        self.pause(0)
        threading.Thread(target=exchange, daemon=True).start()
        wait([reply, self._closed], DEADLINE_SECONDS, FIRST_COMPLETED)
        self.pause(0)
        if not reply.done():
            raise self._too_slow()
        return reply.result()

    def pause(self, seconds: float) -> None:
        """Wait, but raise as soon as the endpoint is closed."""
        if wait([self._closed], seconds).done:
            raise PrometheusError(f"the query to Prometheus at {self.url} ended, as podfit stops")

    def close(self) -> None:
        if not self._closed.done():
            self._closed.set_result(Reply(0, {}, b""))

    def shown(self, said: str) -> str:
        """The server's own words, fit for a message. A gateway may quote what it was sent."""
        for secret in filter(None, (self._token(), *self._secrets)):
            said = said.replace(secret, "[hidden]")
        return printable(shortened(" ".join(said.split()), 300))

    def _exchange(self, path: str, form: Mapping[str, str], max_bytes: int) -> Reply:
        deadline, body = time.monotonic() + DEADLINE_SECONDS, bytearray()
        try:
            try:
                response = self._send(path, form)
            except requests.ConnectionError:
                # The server may have closed an idle connection.
                response = self._send(path, form)
            with response:
                while piece := response.raw.read1(_PIECE_BYTES, decode_content=True):
                    body += piece
                    if len(body) > max_bytes:
                        raise RefusedError(
                            f"Prometheus at {self.url} answered with over {max_bytes >> 20} MiB"
                        )
                    if time.monotonic() > deadline:
                        raise self._too_slow()
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            if time.monotonic() > deadline:
                raise self._too_slow() from None
            cause = _cause(error)
            raise PrometheusError(f"no answer from Prometheus at {self.url}: {cause}") from None
        else:
            return Reply(response.status_code, response.headers, bytes(body))
        finally:
            # An error keeps this frame alive until the garbage collector runs.
            body.clear()

    def _send(self, path: str, form: Mapping[str, str]) -> requests.Response:
        token = self._token()
        return self._session.post(
            self.url + path,
            form,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=(_CONNECT_SECONDS, DEADLINE_SECONDS),
            stream=True,
        )

    def _too_slow(self) -> RefusedError:
        return RefusedError(
            f"Prometheus at {self.url} did not finish its answer in {DEADLINE_SECONDS:g}s"
        )

    def _token(self) -> str:
        """The file is read for every query, since tokens are rotated."""
        if self._token_file is None:
            return ""
        try:
            token = self._token_file.read_text("utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise PrometheusError(f"cannot read {self._token_file}: {error.strerror}") from None
        if not _HEADER_VALUE.fullmatch(token):
            raise PrometheusError(f"{self._token_file} must hold a token, on one line")
        return token


def _parse_url(url: str) -> urllib3.util.Url:
    try:
        address = urllib3.util.parse_url(url.strip())
    except ValueError:
        address = urllib3.util.Url()
    if address.scheme not in ("http", "https") or not address.host:
        raise PrometheusError("the URL of Prometheus must be like http://HOST:9090 or https://HOST")
    if address.query or address.fragment:
        raise PrometheusError("the URL of Prometheus cannot have a query or a fragment")
    return address


class _TrustingAdapter(HTTPAdapter):
    """Trusts the CA file, or else the system's CAs, and not the bundle that comes with requests."""

    def __init__(self, ca_file: Path | None) -> None:
        super().__init__()
        try:
            self._trust = ssl.create_default_context(cafile=ca_file)
        except ssl.SSLError:
            raise PrometheusError(f"{ca_file} holds no certificate in PEM") from None
        except OSError as error:
            raise PrometheusError(f"cannot read {ca_file}: {error.strerror}") from None

    def cert_verify(self, conn: Any, url: str, verify: object, cert: object) -> None:
        if url.startswith("https:"):
            conn.conn_kw["ssl_context"] = self._trust


class _StayingSession(requests.Session):
    """Follows no redirect. With `allow_redirects=False`, its body would be read with no bound."""

    def get_redirect_target(self, resp: requests.Response) -> None:
        return None


def _session(address: urllib3.util.Url, ca_file: Path | None) -> requests.Session:
    session = _StayingSession()
    # Otherwise a login in ~/.netrc would replace the token.
    session.trust_env = False
    session.mount(f"{address.scheme}://", _TrustingAdapter(ca_file))
    if address.host not in _LOOPBACK:
        session.proxies = requests.utils.get_environ_proxies(address.url)
        # As with kubectl, ALL_PROXY does not count.
        session.proxies.pop("all", None)
    return session


def _cause(error: Exception) -> object:
    # The message about a bad URL would quote the proxy's password.
    if isinstance(error, ValueError):
        return "the URL of a proxy is not valid"
    return getattr(error.__context__, "reason", error)
